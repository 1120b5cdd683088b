#include "selfhosted/apply/node_tasks.h"

#include "selfhosted/connection.h"
#include "selfhosted/items.h"

struct task node_task_new(const struct connection *connection, struct arena *arena,
                          const char *node, const char *where)
{
    bool on_node = text_equal(where, ON_NODES);
    return (struct task){ node, script_new(arena,
                                           on_node ? node : connection_controller(connection), 0) };
}

void node_task_call_hook(const struct connection *connection, struct task *task, const char *name,
                         const char *image, const struct step *step)
{
    task_call_named_hook(connection, task, name, task->key,
                         image_version(task->script.body.arena, image), step);
}

const char *node_installed_image(const struct host *host)
{
    const struct item *image = host_image(host);
    return image && image->condition == ITEM_IN_ORDER ? image->value : NULL;
}
