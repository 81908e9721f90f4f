/* SPDX-License-Identifier: MIT */
/*
 * Names parts of a program, so that pmu.regions can count them. For C and C++, with nothing to
 * link but -pthread. Unless pmulua launched the program, begin and end only test a variable.
 * No call changes errno. None may be made in a signal handler.
 *
 * Copyright (c) the authors of pmulua
 *
 * Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
 * associated documentation files (the "Software"), to deal in the Software without restriction,
 * including without limitation the rights to use, copy, modify, merge, publish, distribute,
 * sublicense, and/or sell copies of the Software, and to permit persons to whom the Software is
 * furnished to do so, subject to the following conditions:
 *
 * The above copyright notice and this permission notice shall be included in all copies or
 * substantial portions of the Software.
 *
 * THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT
 * NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND
 * NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM,
 * DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
 * OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.
 */
#ifndef PMULUA_MARKER_H
#define PMULUA_MARKER_H

#include "pmulua_marker_impl.h"

/* Begins a region of this thread, inside those that it has open. The name is copied. */
static inline void pmulua_marker_begin(const char *name)
{
    if (pmulua_m_may_be_watched())
        pmulua_m_begin(name);
}

/* Ends the region that this thread began last. */
static inline void pmulua_marker_end(void)
{
    if (pmulua_m_may_be_watched())
        pmulua_m_end();
}

/*
 * Sends a mark, as "pmulua mark" does, to the run that launched the program, and waits up to 2 s
 * for it to be obeyed. Gives 1 if it was, and otherwise 0. A name is one line of 1 to 127 bytes.
 */
static inline int pmulua_marker_mark(const char *name)
{
    return pmulua_m_mark(name);
}

#endif
