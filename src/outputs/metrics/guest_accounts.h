/* The part of the ledger that pays each vCPU's gains into the accounts of its names. */
#pragma once

#include "src/outputs/metrics/accounts.h"
#include "src/outputs/vcpu_marks.h"

/* One running session's. The accounts that are paid into count as seen when `account` was. */
struct guest_books {
	struct ledger *ledger;
	const struct view *view;
	struct session_account *account;
	struct vcpu_marks *marks;
};

void guest_books_open(struct guest_books *books, struct ledger *ledger, const struct view *view,
		      struct session_account *account);
/* The accounts stay. */
void guest_books_close(struct guest_books *books);

void guest_books_take_departed(struct guest_books *books);
/* Those and the rest. With `last`, the session is over. */
void guest_books_take_all(struct guest_books *books, bool last);

/* What a guest's account, with its parts, has added to the ledger's `guest_bytes`. */
size_t guest_account_bytes(const char *labels, const struct account *guest);
