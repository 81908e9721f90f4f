/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Adds up notes for each row, and writes them into an engine's batches. No system calls.
 *
 * A batch in which any level changes gets a row for every identity that has a level, all under one
 * time, so that any fold across identities has the whole sum. Other batches only repeat levels.
 */
#ifndef PL_SOURCE_READING_BOOK_H
#define PL_SOURCE_READING_BOOK_H

#include "source/reading_note.h"
#include "source/source.h"

struct pl_book;

/* NULL without memory. */
struct pl_book *pl_book_new(const struct pl_source_config *config);
void pl_book_free(struct pl_book *book);
/* Uses up the notes of up to this time. They are for the next batch. */
void pl_book_enter(struct pl_book *book, struct pl_notes *notes, uint64_t time);
/* Whether the batch ends the rows of a process whose last bytes have not been entered. */
bool pl_book_awaits_exit(const struct pl_book *book, const struct pl_batch *batch);
/* Forgets the bytes that no batch has yet. The next batch shows every level, as a first does. */
void pl_book_restart(struct pl_book *book);
/* Fills in the batch. A process that ends in it takes its last notes early from `later`. */
void pl_book_write(struct pl_book *book, struct pl_batch *batch, struct pl_notes *later);

#endif
