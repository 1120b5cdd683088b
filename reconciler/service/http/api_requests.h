/* The API's routes for `drain`, `resume`, `restart` and `withdraw`. The service's passes do the
 * work. */
#pragma once

#include "service/http/api.h"

api_handler api_request, api_withdraw, api_requests;
