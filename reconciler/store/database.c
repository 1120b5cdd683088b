#include "store/database.h"

int database_read_number(void *argument, struct strings row, struct error *err)
{
    int64_t *number = argument;
    return text_to_int(text_or(row.len ? row.items[0] : NULL, "0"), number)
               ? 0
               : fail(err, ERR_SYSTEM, "the database gave \"%s\" for a number", row.items[0]);
}
