/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/shortage.h"

#include <string.h>

static _Thread_local struct {
    int code;
    unsigned count;
} noted;

bool pl_is_shortage(int code)
{
    return code == ENOMEM || code == EMFILE || code == ENFILE || code == ENOBUFS || code == EIO;
}

void pl_shortage_note(int code)
{
    if (!pl_is_shortage(code))
        return;
    noted.code = code;
    noted.count++;
}

int pl_shortage_take(void)
{
    int code = noted.code;

    noted.code = 0;
    return code;
}

int pl_shortage_check(int result, struct pl_error *error)
{
    int code = pl_shortage_take();

    if (!code || (result && (strstr(error->text, strerror(code)) ||
                             strstr(error->text, code == EMFILE ? "ulimit -n" : "out of memory"))))
        return result;
    if (code == ENOMEM)
        return pl_no_memory(error);
    return pl_fail(error, code, "cannot open or read what is needed: %s%s", strerror(code),
                   code == EMFILE ? "; raise ulimit -n" : "");
}

unsigned pl_shortage_count(void)
{
    return noted.count;
}
