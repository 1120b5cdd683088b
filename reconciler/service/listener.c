#include "service/listener.h"

int listener_open(const struct service_settings *settings, struct listener **out, struct error *err)
{
    *out = NULL;
    return listener_reload(*out, settings, err);
}

int listener_reload(struct listener *listener, const struct service_settings *settings,
                    struct error *err)
{
    (void)listener, (void)settings, (void)err;
    return 0;
}

void listener_close(struct listener *listener)
{
    (void)listener;
}

const char *listener_url(const struct listener *listener)
{
    (void)listener;
    return "http://nowhere.invalid";
}

int listener_fd(const struct listener *listener)
{
    (void)listener;
    return -1;
}

void listener_run(struct listener *listener, struct service *service, int64_t *wake_ms)
{
    (void)listener, (void)service, (void)wake_ms;
}
