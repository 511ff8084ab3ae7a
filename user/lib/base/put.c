#include "lib/base/put.h"

#define TEN(prefix)                                                                                \
    prefix "0" prefix "1" prefix "2" prefix "3" prefix "4" prefix "5" prefix "6" prefix "7" prefix \
           "8" prefix "9"

static const char digit_pairs[] =
    TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");

static char *put_pair(char *to, uint32_t number)
{
    return mempcpy(to, digit_pairs + 2 * number, 2);
}

static char *put_four(char *to, uint32_t number)
{
    return put_pair(put_pair(to, number / 100), number % 100);
}

static char *put_up_to_four(char *to, uint32_t number)
{
    if (number >= 1000)
        return put_four(to, number);
    if (number >= 100)
        *to++ = '0' + number / 100;
    if (number >= 10)
        return put_pair(to, number % 100);
    *to++ = '0' + number;
    return to;
}

char *put_unsigned(char *to, uint64_t number)
{
    if (number < 10000)
        return put_up_to_four(to, number);
    return put_four(put_unsigned(to, number / 10000), number % 10000);
}

char *put_signed(char *to, int64_t number)
{
    return number < 0 ? put_unsigned(put(to, "-"), -(uint64_t)number) : put_unsigned(to, number);
}

char *put_micros(char *to, uint64_t ns)
{
    uint32_t decimals = ns % NS_PER_US;

    to = put_unsigned(to, ns / NS_PER_US);
    *to++ = '.';
    *to++ = '0' + decimals / 100;
    return put_pair(to, decimals % 100);
}

char *put_padded_micros(char *to, uint32_t ns)
{
    uint32_t micros = ns / 1000, decimals = ns % 1000;

    to = put_four(put_pair(to, micros / 10000), micros % 10000);
    *to++ = '.';
    *to++ = '0' + decimals / 100;
    return put_pair(to, decimals % 100);
}

char *put_json_integer(char *to, int64_t number)
{
    const int64_t exact_limit = 1LL << 53;

    if (number >= -exact_limit && number <= exact_limit)
        return put_signed(to, number);
    return put(put_signed(put(to, "\""), number), "\"");
}
