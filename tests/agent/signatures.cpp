#include "signatures.h"

#include <cstdarg>

#if __has_attribute(noipa)
#define KEPT __attribute__((noipa))
#else
#define KEPT __attribute__((noinline))
#endif

extern "C" {
KEPT __attribute__((visibility("hidden"))) long sig_hidden(long a)
{
    return a + 1;
}

KEPT __attribute__((visibility("protected"))) long sig_protected(long a)
{
    return a + 1;
}
}

long sig_direct(long a)
{
    return sig_hidden(a) + sig_protected(a);
}

double sig_floats(double a, float b, double c, double d, double e, double f, double g, double h, double i)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}

Vector sig_vectors(Vector a, Vector b)
{
    return a * b;
}

long double sig_long_double(long double a, long double b)
{
    return a - b;
}

long sig_many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l)
{
    return a + b + c + d + e + f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l;
}

Large sig_struct(Large large, long add)
{
    for (long &item : large.items)
        item += add;
    return large;
}

double sig_varargs(int count, ...)
{
    double sum = 0;
    va_list list;

    va_start(list, count);
    while (count--)
        sum += va_arg(list, double);
    va_end(list);
    return sum;
}

// Through these, the compiler cannot turn a function's call of itself into a loop.
static void (*volatile throws)(int) = sig_throws;
static long (*volatile recursive)(long) = sig_recursive;

void sig_throws(int depth)
{
    if (!depth)
        throw 7;
    throws(depth - 1);
}

void sig_jumps(jmp_buf to)
{
    longjmp(to, 1);
}

long sig_recursive(long depth)
{
    return depth ? 1 + recursive(depth - 1) : 0;
}

long sig_tail(long a)
{
    return sig_direct(a + 1);
}
