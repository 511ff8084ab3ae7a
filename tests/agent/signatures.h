// Functions with every kind of signature, for --probe through the agent.
#pragma once

#include <csetjmp>

using Vector = float __attribute__((vector_size(16)));
struct Large {
    long items[600];
};

extern "C" {
double sig_floats(double a, float b, double c, double d, double e, double f, double g, double h, double i);
Vector sig_vectors(Vector a, Vector b);
long double sig_long_double(long double a, long double b);
long sig_many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l);
Large sig_struct(Large large, long add);
double sig_varargs(int count, ...);
void sig_throws(int depth);
void sig_jumps(jmp_buf to);
long sig_recursive(long depth);
long sig_tail(long a);
long sig_direct(long a);
}
