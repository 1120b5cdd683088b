#include "store/approvals.h"

int approvals_save(struct store *store, const char *cluster, const char *digest,
                   const struct approval_request *request, struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(store,
                     "INSERT INTO requests (digest, cluster, claims, titles)"
                     " VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                     ARGV(digest, cluster, strings_join(arena, request->claims, "\n"),
                          strings_join(arena, request->titles, "\n")),
                     err);
}

int approvals_find(struct store *store, struct arena *arena, const char *digest,
                   const char **cluster, struct approval_request *out, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT cluster, claims, titles FROM requests WHERE digest = ?",
                    ARGV(digest), &rows, err) < 0) {
        return -1;
    }
    if (!rows.len) {
        return fail(err, ERR_NOT_FOUND, "nothing waits for approval under the digest %s", digest);
    }
    *cluster = rows.items[0].items[0];
    out->claims = strings_split(arena, rows.items[0].items[1], "\n");
    out->titles = strings_split(arena, rows.items[0].items[2], "\n");
    return 0;
}

int approvals_signed_head(struct store *store, struct arena *arena, const char *digest,
                          const char **head, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT head FROM requests WHERE digest = ?", ARGV(digest), &rows,
                    err) < 0) {
        return -1;
    }
    *head = rows.len ? rows.items[0].items[0] : NULL;
    return 0;
}

int approvals_sign(struct store *store, const char *digest, const struct signature *signature,
                   struct error *err)
{
    return store_run(
        store,
        "UPDATE requests SET revision = ?, author = ?, subject = ?, head = ? WHERE digest = ?",
        ARGV(signature->revision, signature->author, signature->subject, signature->head, digest),
        err);
}

struct approving {
    struct store *store;
    struct arena *arena;
    struct signature *signature;
    const char *digest, *summary;
};

static int approve_once(void *argument, struct error *err)
{
    const struct approving *approving = argument;
    struct store *store = approving->store;
    struct signature *signature = approving->signature;
    struct rows request = { 0 };
    struct rows approved = { 0 };
    if (store_query(store, approving->arena,
                    "SELECT revision, author, subject, head FROM requests WHERE digest = ?",
                    ARGV(approving->digest), &request, err) < 0 ||
        store_run(store, "UPDATE requests SET approved = 0 WHERE cluster = ? AND digest <> ?",
                  ARGV(signature->cluster, approving->digest), err) < 0 ||
        store_query(store, approving->arena,
                    "UPDATE requests SET approved = 1 WHERE digest = ? AND approved = 0"
                    " RETURNING digest",
                    ARGV(approving->digest), &approved, err) < 0) {
        return -1;
    }
    EACH (row, request) {
        signature->revision = row->items[0];
        signature->author = row->items[1];
        signature->subject = row->items[2];
        signature->head = row->items[3];
    }
    return approved.len ? journal_note(store, signature, "approve", approving->summary, err) : 0;
}

int approvals_approve(struct store *store, struct arena *arena, struct signature *signature,
                      const char *digest, const struct approval_request *request, struct error *err)
{
    const char *summary =
        strf(arena, "approve %s: %s", digest, strings_join(arena, request->titles, "; "));
    struct approving approving = { store, arena, signature, digest, summary };
    return store_atomically(store, approve_once, &approving, err);
}

int approvals_trim(struct store *store, const char *cluster, struct error *err)
{
    return store_run(
        store,
        "DELETE FROM requests WHERE cluster = ?1 AND approved = 0 AND rowid NOT IN"
        " (SELECT rowid FROM requests WHERE cluster = ?1 ORDER BY rowid DESC LIMIT 300)",
        ARGV(cluster), err);
}

int approvals_forget(struct store *store, const char *cluster, const char *keep, struct error *err)
{
    return store_run(store, "DELETE FROM requests WHERE cluster = ? AND digest <> coalesce(?, '')",
                     ARGV(cluster, keep), err);
}

int approvals_load_approved(struct store *store, struct arena *arena, const char *cluster,
                            struct strings *claims, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT claims FROM requests WHERE cluster = ? AND approved = 1",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        *claims = strings_split(arena, row->items[0], "\n");
    }
    return 0;
}
