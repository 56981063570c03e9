// The network between the two machines. The linker takes it in place of the product's sockets.
#pragma once

namespace redogate::simulation {

void await_connection();  // The next Network::adopt() takes it.
void forget_connections();

}  // namespace redogate::simulation
