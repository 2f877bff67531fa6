#include <complex.h>
#include <float.h>
#include <math.h>

#include "show.h"

void floats(void)
{
    static const char *const texts[] = {
        "0.1",  "-2.5",     "123456789.987654321", "1e22", "4.9406564584124654e-324",
        "1e23", "0x1.8p-3", "9007199254740993",    "inf",  "1.7976931348623157e308",
    };
    for (size_t n = 0; n < sizeof texts / sizeof *texts; n++) {
        double value = strtod(texts[n], NULL);
        printf("%.17g %.3e %.9g %f\n", value, value, strtof(texts[n], NULL),
               fmod(fabs(value), 1e30) >= 0 ? fmod(value, 1e30) : 0);
    }
    volatile double x = 0.7, half = 2.5, zero = 0, large = 1e19, unknown = NAN;
    printf("%.12f %.12f %.12f %.12f\n", sin(x), cos(x * 100), exp(x), log(x));
    printf("%.12f %.12f %.17g %.9g\n", pow(x, half), atan2(x, half), sqrt(x), sqrtf((float)x));
    printf("%.0f %.0f %.1f %.2f %a\n", half, half + 1, 0.25, 1.005, x);
    printf("%g %g %g %g %g\n", floor(-half), ceil(-half), round(half), rint(half), trunc(-x));
    printf("%ld %ld %ld %d\n", lrint(half), lrint(half + 1), lrint(-x), (int)-half);
    printf("%lu %.17g %ld\n", (unsigned long)large, (double)(unsigned long)large, lrintf((float)x));
    printf("%d %d %d %g\n", isnan(unknown) != 0, unknown < x, unknown != x, -x / zero);
    printf("%.6Lf %g\n", (long double)x * 3, DBL_MIN * x);
    double complex z = (x + half * I) / (half - x * 3 * I);
    printf("%.12f %.12f\n", creal(z), cimag(z * z));
    SHOW(((unsigned __int128)(unsigned long)large << 40) / (unsigned long)(large / 7));

    static float values[64];
    double sum = 0;
    for (int n = 0; n < 64; n++)
        values[n] = (float)(n - 20) * (float)x;
    for (int n = 0; n < 64; n++)
        sum += (values[n] > 1 ? values[n] : 1) / (double)(n + 1) + (int)values[n];
    printf("%.17g\n", sum);
}
