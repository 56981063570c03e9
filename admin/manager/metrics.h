// The pages /metrics and /healthz. They are made from the groups' files, so a group that is stuck cannot hold them up.
#pragma once

#include "admin/manager/jobs.h"
#include "admin/manager/metrics_server.h"
#include "common/daemon/home.h"

namespace redogate::admin {

Page serve_page(const Home& home, const ManagerSettings& settings, const Jobs& jobs, std::string_view path);

}  // namespace redogate::admin
