#pragma once

#include "common/daemon/home.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

inline constexpr std::string_view kKafkaLedgerExtension = "kafka.db";

// With a stop signal it is for a daemon, and makes sure of the brokers at once.
std::unique_ptr<Target> open_kafka_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                          const Signal* stop);

void fit_parameters_to_kafka(params::Draft& draft);

// With no broker. Throws at a mistake, and returns the warnings.
std::vector<std::string> check_kafka_properties(const Home& home, const Settings& settings);

}  // namespace redogate::replicat
