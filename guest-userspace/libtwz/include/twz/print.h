/* Console output. Formats know %d %u %x (also after l, ll or z), %p %s %c and %%, and no widths. */
#ifndef TWZ_PRINT_H
#define TWZ_PRINT_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((format(printf, 1, 2))) void twz_printf(const char *format, ...);
/* Cuts the text to fit, and returns `buffer`. */
__attribute__((format(printf, 3, 4))) char *twz_format(char *buffer, size_t size,
                                                       const char *format, ...);

/* Ends the program with status 1, naming the check. */
#define TWZ_CHECK(condition)                                                                       \
    ((condition) ? (void)0 : twz_check_failed(__FILE_NAME__, __LINE__, #condition))
_Noreturn void twz_check_failed(const char *file, int line, const char *condition);

#ifdef __cplusplus
}
#endif

#endif
