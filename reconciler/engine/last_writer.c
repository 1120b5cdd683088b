/*
 * The cluster records which commit and which writer changed it last, so that a service which has
 * fallen behind does not undo newer work. Only git orders commits here; no clock is compared.
 */
#include "base/clock.h"
#include "base/digest.h"
#include "engine/snapshot.h"

/* Each text may be NULL. */
struct last_writer {
    const char *revision;
    const char *branch; /* "BRANCH of REPOSITORY"; NULL if a person applied that commit */
    const char *digest; /* of the spec */
    const char *writer, *time;
    bool edited; /* the spec came from uncommitted files, and `revision` is from before */
    bool
        rewound; /* `revision` lacks the one before it, so a commit that includes it may be older */
};

/* The state folder's copy stands in where the cluster keeps no record, or has lost it. */
static const char *record_text(const struct session *session)
{
    return text_or(session->context.writer->found, session->progress.writer);
}

static struct last_writer decode(struct arena *arena, const char *text)
{
    SCOPED(json_t) *json = json_loads(text_or(text, ""), 0, NULL);
    struct last_writer last = {
        json_get_text(arena, json, "revision"), json_get_text(arena, json, "branch"),
        json_get_text(arena, json, "spec"),     json_get_text(arena, json, "writer"),
        json_get_text(arena, json, "time"),     json_get_bool(json, "uncommitted"),
        json_get_bool(json, "rewound"),
    };
    /* It is given to git, and anyone with root on the host could have written it. */
    if (last.revision && last.revision[strspn(last.revision, "0123456789abcdef")]) {
        last.revision = NULL;
    }
    return last;
}

static const char *our_branch(struct arena *arena, const struct session *session)
{
    const struct fetch *fetch = &session->run->commit.fetch;
    return fetch->url ? mirror_describe(arena, fetch) : NULL;
}

static bool includes(struct arena *arena, const struct session *session, const char *revision)
{
    SCOPED_SOURCE *source = NULL;
    struct error unreadable;
    const char *repository = session->run->commit.repository;
    return text_equal(session->revision, revision) ||
           (repository &&
            source_open_mirror(arena, repository, session->revision, &source, &unreadable) == 0 &&
            source_descends(source, session->revision, revision));
}

/*
 * Ancestry does not show that our commit is the newer. Has the branch dropped the recorded one, or
 * is ours its newest? Then ours is the truth. The remote is asked only after the record was read,
 * so its answer is the newer of the two.
 */
static bool is_superseded(struct arena *arena, const struct session *session,
                          const struct last_writer *last)
{
    const struct fetch *fetch = &session->run->commit.fetch;
    return mirror_has_dropped(fetch, last->revision, session->revision) ||
           ((!last->branch || text_equal(last->branch, our_branch(arena, session))) &&
            mirror_remote_is_at(fetch, session->revision));
}

static bool is_current(struct arena *arena, const struct session *session,
                       const struct last_writer *last)
{
    if (!last->revision || text_equal(last->digest, session->spec_digest) ||
        text_equal(last->revision, session->revision)) {
        return true;
    }
    if (!session->run->commit.fetch.url) {
        return includes(arena, session, last->revision);
    }
    return (!last->rewound && includes(arena, session, last->revision)) ||
           is_superseded(arena, session, last);
}

static const char *explain(struct arena *arena, const struct session *session,
                           const struct last_writer *last)
{
    const char *ours = our_branch(arena, session);
    bool elsewhere = last->branch && !text_equal(last->branch, ours);
    const char *commit = revision_short(arena, session->revision);
    const char *order = includes(arena, session, last->revision)
                            ? strf(arena, "and so took back newer commits, perhaps %s too", commit)
                            : strf(arena, "which %s does not include", commit);
    const char *text = strf(arena, "%s changed the cluster at %s, with commit %s%s%s, %s",
                            text_or(last->writer, "someone"), text_or(last->time, "some time"),
                            revision_short(arena, last->revision), elsewhere ? " of " : "",
                            elsewhere ? last->branch : "", order);
    if (ours) {
        text = strf(arena, "%s: %s", text,
                    elsewhere ? "let only one branch manage it, and to hand it over run `sconverge "
                                "apply` in a checkout of that one"
                              : "this waits until the branch's newest commit is fetched");
    }
    return text_printable(session->arena, text, false);
}

/* The state folder's copy of the record settles nothing here: it may be from the same backup. */
static const char *find_doubt(struct arena *arena, const struct session *session)
{
    if (!session->run->commit.unconfirmed || text_or(session->context.writer->found, NULL)) {
        return NULL;
    }
    return strf(arena,
                "git has not confirmed %s since the service started, and the cluster shows no "
                "record of who changed it last: this waits until a fetch works",
                revision_short(arena, session->revision));
}

void last_writer_check(struct session *session, struct arena *arena, struct snapshot *snapshot,
                       struct decide_input *input)
{
    const char *text = record_text(session);
    bool follows = session->run->commit.fetch.url != NULL;
    if (!session->revision || !session_converges(session)) {
        return;
    }
    if (!text_equal(text, session->judged_writer)) {
        const struct last_writer last = decode(arena, text);
        session->judged_writer = text_dup(session->arena, text);
        session->behind = is_current(arena, session, &last) ? NULL : explain(arena, session, &last);
    }
    if (follows) {
        input->behind = session->behind ? session->behind : find_doubt(arena, session);
        input->policy.paused |= input->behind != NULL;
    } else if (session->behind && snapshot->plan->steps.len) {
        PUSH(arena, &snapshot->plan->notes,
             strf(arena, "this may undo newer work: %s", session->behind));
    }
}

bool last_writer_had_other_spec(const struct session *session)
{
    SCOPED_ARENA(arena);
    const char *digest = decode(arena, record_text(session)).digest;
    return digest && !text_equal(digest, session->spec_digest);
}

int last_writer_claim(struct session *session, struct error *err)
{
    struct arena *arena = session->arena;
    if (session->claimed || !(session_converges(session) || session->purpose.destroying)) {
        return 0;
    }
    session->claimed = true;
    struct last_writer last = decode(arena, record_text(session));
    /* Uncommitted files, and an older commit with the same spec, leave the newest on record. */
    bool onward = session->revision && (!last.revision || includes(arena, session, last.revision));
    if (onward ||
        (session->revision && (last.edited || !text_equal(last.digest, session->spec_digest)))) {
        last.rewound = !onward || (last.rewound && text_equal(last.revision, session->revision));
        last.revision = session->revision;
        last.branch = our_branch(arena, session);
    }
    SCOPED(json_t) *json = json_pack(
        "{so so ss sb sb so ss}", "revision", json_from_text(last.revision), "branch",
        json_from_text(last.branch), "spec", session->spec_digest, "uncommitted",
        !session->revision, "rewound", last.rewound, "writer",
        json_from_text(session->signature.actor), "time", time_format_utc(arena, clock_now()));
    session->progress.writer = session->purpose.destroying ? NULL : json_to_text(arena, json);
    session->context.writer->to_write = session->progress.writer;
    return progress_save(session->store, session->spec->name, &session->progress, err);
}

int last_writer_finish(struct session *session, struct arena *arena,
                       const struct snapshot *snapshot, bool *observe_again, struct error *err)
{
    const struct writer_exchange *exchange = session->context.writer;
    bool keeps = exchange->found && snapshot->observed.presence == PRESENT;
    *observe_again = false;
    if (session->claimed && keeps && exchange->to_write) {
        PUSH(arena, &snapshot->plan->notes,
             "the record of who changed the cluster last cannot be written there, so it is only in "
             "the state folder");
    }
    /* A commit that only declares what was done by hand has no step, yet must not be undone. */
    const char *text = keeps ? exchange->found : record_text(session);
    if (session->claimed || !session_converges(session) ||
        (session->behind && session->run->commit.fetch.url) ||
        plan_verdict(snapshot->plan) != VERDICT_CONVERGED) {
        return 0;
    }
    const struct last_writer last = decode(arena, text);
    if (text_equal(last.digest, session->spec_digest) && !(session->revision && last.edited)) {
        return 0;
    }
    *observe_again = keeps;
    return last_writer_claim(session, err);
}
