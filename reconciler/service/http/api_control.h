/* The handlers of the routes that approve, resolve, pause and unpause. They block. */
#pragma once

#include "service/http/api.h"

api_handler api_approve, api_resolve, api_pause, api_unpause;
