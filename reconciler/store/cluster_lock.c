#include "store/cluster_lock.h"

#include "base/fs.h"

static const char *locks_folder(struct arena *arena, const char *state_dir)
{
    return strf(arena, "%s/locks", state_dir);
}

int cluster_lock(const char *state_dir, const char *cluster, const char *holder, int *fd,
                 struct error *err)
{
    SCOPED_ARENA(arena);
    const char *folder = locks_folder(arena, state_dir);
    return folder_make(folder, 0700, err) < 0
               ? -1
               : file_lock(strf(arena, "%s/%s", folder, cluster), holder, fd, err);
}

struct strings cluster_lock_names(struct arena *arena, const char *state_dir)
{
    struct strings names = { 0 };
    return folder_names(arena, locks_folder(arena, state_dir), &names) ? names
                                                                       : (struct strings){ 0 };
}
