#include "base/log.h"
#include "cli/command.h"
#include "engine/machines.h"

static int run_move_state(struct call *call, struct error *err)
{
    const char *state_dir = call->run.state_dir;
    size_t rows = 0;
    if (!store_is_shared()) {
        return fail(err, ERR_USAGE, "name the database with --database or $SCONVERGE_DATABASE");
    }
    if (machines_move_state(&call->run, &rows, err) < 0) {
        return -1;
    }
    log_event(LOG_PROGRESS, NULL, "moved %s to %s; %s/state.db.moved is the old copy",
              text_count(call->arena, rows, "row"), store_place(state_dir), state_dir);
    return STATUS_OK;
}

const struct subcommand move_state_command = {
    .name = "move-state",
    .usage = "--database URL",
    .summary = "Move the state folder's database to PostgreSQL",
    .details = "It copies everything or nothing, into an empty database. Stop the service first.\n"
               "From then on, every command on this state folder needs --database.",
    .example = "sconverge move-state --database postgresql://sconverge@db.example.org/sconverge",
    .syntax = { 0, NULL, 0, false },
    .run = run_move_state,
};
