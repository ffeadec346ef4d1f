/* Expands a list of (type, name) pairs into parameters, fields or arguments. */
#pragma once

#define STANDIN_PICK(a, b, c, d, e, f, g, h, i, j, k, chosen, ...) chosen
#define STANDIN_COMMA() ,
#define STANDIN_NOTHING()

/* Applies `m` to each pair, with `s()` between the results. */
#define STANDIN_EACH(m, s, ...)                                                                    \
  __VA_OPT__(STANDIN_PICK(__VA_ARGS__, STANDIN_11, STANDIN_10, STANDIN_9, STANDIN_8, STANDIN_7,    \
                          STANDIN_6, STANDIN_5, STANDIN_4, STANDIN_3, STANDIN_2,                   \
                          STANDIN_1, )(m, s, __VA_ARGS__))
#define STANDIN_1(m, s, x) m x
#define STANDIN_2(m, s, x, ...) m x s() STANDIN_1(m, s, __VA_ARGS__)
#define STANDIN_3(m, s, x, ...) m x s() STANDIN_2(m, s, __VA_ARGS__)
#define STANDIN_4(m, s, x, ...) m x s() STANDIN_3(m, s, __VA_ARGS__)
#define STANDIN_5(m, s, x, ...) m x s() STANDIN_4(m, s, __VA_ARGS__)
#define STANDIN_6(m, s, x, ...) m x s() STANDIN_5(m, s, __VA_ARGS__)
#define STANDIN_7(m, s, x, ...) m x s() STANDIN_6(m, s, __VA_ARGS__)
#define STANDIN_8(m, s, x, ...) m x s() STANDIN_7(m, s, __VA_ARGS__)
#define STANDIN_9(m, s, x, ...) m x s() STANDIN_8(m, s, __VA_ARGS__)
#define STANDIN_10(m, s, x, ...) m x s() STANDIN_9(m, s, __VA_ARGS__)
#define STANDIN_11(m, s, x, ...) m x s() STANDIN_10(m, s, __VA_ARGS__)

#define STANDIN_PARAMETER(type, name) type name
#define STANDIN_FIELD(type, name) type name;
#define STANDIN_ARGUMENT(type, name) name
#define STANDIN_PARAMETERS(...) STANDIN_EACH(STANDIN_PARAMETER, STANDIN_COMMA, __VA_ARGS__)
#define STANDIN_FIELDS(...) STANDIN_EACH(STANDIN_FIELD, STANDIN_NOTHING, __VA_ARGS__)
#define STANDIN_ARGUMENTS(...) STANDIN_EACH(STANDIN_ARGUMENT, STANDIN_COMMA, __VA_ARGS__)
