#include "engine/machines.h"

#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "store/cluster_lock.h"
#include "store/instances.h"
#include "store/machine.h"
#include "store/move.h"
#include "store/provider_files.h"

static struct provider_files files_of(struct arena *arena, const char *state_dir,
                                      const struct provider *provider, const char *cluster)
{
    return (struct provider_files){
        strf(arena, "%s/%s/%s", state_dir, provider->platform->name, cluster),
        provider->record_files,
    };
}

static struct provider_files session_files(struct arena *arena, const struct session *session)
{
    return files_of(arena, session->context.state_dir, session->provider, session->spec->name);
}

/* Work on a machine that has no instance is left to act_poll, which calls its outcome unknown. */
static int check_placements(struct session *session, struct error *err)
{
    SCOPED_ARENA(arena);
    struct placements placements;
    if (placements_list(session->store, arena, session->spec->name, &placements, err) < 0) {
        return -1;
    }
    EACH (placement, placements) {
        if (text_equal(placement->machine, session->machine)) {
            continue;
        }
        if (placement->lives_there && session->provider->lives_here) {
            return fail(err, placement->served ? ERR_LOCKED : ERR_UNREACHABLE,
                        "it is a local cluster on %s, %s", placement->machine,
                        placement->served ? "so only a command or instance there can work on it"
                                          : "where no instance is running: work on it there");
        }
        if (!placement->lives_there && placement->served && session->context.writing) {
            return fail(err, ERR_LOCKED, "an operation is running on %s: wait for it to finish",
                        placement->machine);
        }
    }
    return 0;
}

/* A reader has no lock. If a writer here has it, the files are that one's, and up to date. */
static int write_files_for_reader(struct session *session, struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED_FD lock = -1;
    const char *copy = NULL;
    if (cluster_lock(session->context.state_dir, session->spec->name, session->context.holder,
                     &lock, err) < 0) {
        return err->kind == ERR_LOCKED ? 0 : -1;
    }
    return provider_files_load(session->store, arena, session->spec->name, &copy, err) < 0
               ? -1
               : provider_files_write(session_files(arena, session), copy, err);
}

/* The database's copy wins: a change of the files that never reached it was never acted on. */
static int fetch_files(struct session *session, struct error *err)
{
    struct arena *arena = session->arena;
    const struct provider_files files = session_files(arena, session);
    const char *ours = NULL;
    if (provider_files_load(session->store, arena, session->spec->name, &session->saved_files,
                            err) < 0 ||
        provider_files_read(arena, files, &ours, err) < 0) {
        return -1;
    }
    if (!session->saved_files || text_equal(session->saved_files, ours)) {
        session->saved_files = text_or(session->saved_files, "{}");
        return 0;
    }
    return session->context.writing ? provider_files_write(files, session->saved_files, err)
                                    : write_files_for_reader(session, err);
}

int machines_save_files(struct session *session, struct error *err)
{
    SCOPED_ARENA(arena);
    const char *ours = NULL;
    if (!session->saved_files || !session->context.writing) {
        return 0;
    }
    if (provider_files_read(arena, session_files(arena, session), &ours, err) < 0) {
        return -1;
    }
    if (!text_equal(ours, session->saved_files)) {
        if (provider_files_save(session->store, session->spec->name, ours, err) < 0) {
            return -1;
        }
        session->saved_files = text_dup(session->arena, ours);
    }
    return 0;
}

static int save_for_provider(void *session, struct error *err)
{
    return machines_save_files(session, err);
}

int machines_begin(struct session *session, struct error *err)
{
    const struct provider *provider = session->provider;
    const char *state_dir = session->context.state_dir;
    bool writing = session->context.writing;
    if (!store_is_shared()) {
        return 0;
    }
    if (((writing || machine_has_name(state_dir)) &&
         machine_name(session->arena, state_dir, &session->machine, err) < 0) ||
        check_placements(session, err) < 0 ||
        (provider->record_files && fetch_files(session, err) < 0)) {
        return -1;
    }
    session->context.save_files = save_for_provider;
    session->context.save_files_argument = session;
    session->is_home = writing && provider->lives_here;
    return session->is_home
               ? placements_set_home(session->store, session->spec->name, session->machine, err)
               : 0;
}

int machines_have_work_here(const struct session *session, bool *out, struct error *err)
{
    SCOPED_ARENA(arena);
    struct journal_entries open = { 0 };
    *out = false;
    if (session->machine &&
        journal_open_entries(session->store, arena, session->spec->name, &open, err) < 0) {
        return -1;
    }
    EACH (entry, open) {
        *out |= !entry->unknown && !entry->accepted && text_equal(entry->machine, session->machine);
    }
    return 0;
}

/* A local cluster that was deleted, or never made, may be made on any machine. */
void machines_end(struct session *session)
{
    SCOPED_ARENA(arena);
    struct error err;
    if (session->is_home && access(session_files(arena, session).folder, F_OK) < 0 &&
        placements_set_home(session->store, session->spec->name, NULL, &err) < 0) {
        log_event(LOG_WARNING, session->spec->name, "%s", err.message);
    }
    session->is_home = false;
}

/* Moving */

static int move_cluster(struct store *store, const char *machine, const struct provider *provider,
                        struct provider_files files, const char *cluster, struct error *err)
{
    SCOPED_ARENA(arena);
    const char *copy = NULL;
    struct journal_entries open = { 0 };
    if (provider->lives_here) {
        return placements_set_home(store, cluster, machine, err);
    }
    if (provider_files_read(arena, files, &copy, err) < 0 ||
        provider_files_save(store, cluster, copy, err) < 0 ||
        journal_open_entries(store, arena, cluster, &open, err) < 0) {
        return -1;
    }
    EACH (entry, open) {
        if (!entry->unknown && !entry->accepted &&
            journal_set_machine(store, entry, machine, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static int move_clusters(struct store *store, void *argument, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct run *run = argument;
    const char *machine = NULL;
    if (machine_name(arena, run->state_dir, &machine, err) < 0) {
        return -1;
    }
    for (const struct provider *const *each = run->providers; *each; each++) {
        const char *folder = files_of(arena, run->state_dir, *each, "").folder;
        struct strings names = { 0 };
        if (((*each)->lives_here || (*each)->record_files) && access(folder, F_OK) == 0 &&
            !folder_names(arena, folder, &names)) {
            return fail_errno(err, "cannot read %s", folder);
        }
        EACH (name, names) {
            const struct provider_files files = files_of(arena, run->state_dir, *each, *name);
            if (access(strf(arena, "%s/.", files.folder), F_OK) == 0 &&
                move_cluster(store, machine, *each, files, *name, err) < 0) {
                return -1;
            }
        }
    }
    return 0;
}

/* A writer that begins later can journal nothing, since the move has the database's write lock. */
static int check_no_writer(const char *state_dir, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct strings names = cluster_lock_names(arena, state_dir);
    EACH (name, names) {
        SCOPED_FD lock = -1;
        if (cluster_lock(state_dir, *name, "sconverge move-state", &lock, err) < 0) {
            return err->kind != ERR_LOCKED
                       ? -1
                       : error_prefix(err, "stop what is working on %s first; it is locked by",
                                      *name);
        }
    }
    return 0;
}

int machines_move_state(const struct run *run, size_t *rows, struct error *err)
{
    return check_no_writer(run->state_dir, err) < 0
               ? -1
               : store_move(run->state_dir, move_clusters, (void *)run, rows, err);
}
