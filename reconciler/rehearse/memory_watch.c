#include "rehearse/memory_watch.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"

enum {
    WATCH_MS = 100,
    MOST_STATM_BYTES = 4096,
};

/* Without its programs and other mapped files, which are shared or are counted as files. */
static uint64_t bytes_of_process(struct arena *arena, const char *pid)
{
    char *text = NULL;
    struct error ended;
    if (file_read(arena, strf(arena, "/proc/%s/statm", pid), MOST_STATM_BYTES, &text, NULL,
                  &ended) < 0) {
        return 0;
    }
    text += strcspn(text, " ");
    uint64_t resident = strtoull(text, &text, 10);
    uint64_t shared = strtoull(text, NULL, 10);
    return resident > shared ? (resident - shared) * (uint64_t)getpagesize() : 0;
}

static uint64_t bytes_in_use(void)
{
    SCOPED_ARENA(arena);
    struct statvfs root;
    uint64_t bytes = statvfs("/", &root) == 0 ? (root.f_blocks - root.f_bfree) * root.f_frsize : 0;
    struct strings names = { 0 };
    if (folder_names(arena, "/proc", &names)) {
        EACH (name, names) {
            bytes += isdigit((unsigned char)**name) ? bytes_of_process(arena, *name) : 0;
        }
    }
    return bytes;
}

int memory_watch_start(struct error *err)
{
    /* If the machine runs out between two looks, the kernel ends the sandbox's processes first. */
    SCOPED_FD score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score < 0 || write(score, "1000", strlen("1000")) < 0) {
        return fail_errno(err, "cannot set the sandbox's oom_score_adj");
    }
    pid_t child = fork();
    if (child <= 0) {
        return child ? fail_errno(err, "cannot start the rehearsal") : 0;
    }
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (bytes_in_use() > (uint64_t)MEMORY_WATCH_GIB << 30) {
            _exit(MEMORY_WATCH_STATUS);
        }
        clock_sleep_ms(WATCH_MS);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
