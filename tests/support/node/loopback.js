// Preloaded into the MCP project's servers, which would otherwise listen on every interface.
import { Server } from "node:net";

const listen = Server.prototype._listen2;
Server.prototype._listen2 = function (address, port, family, ...rest) {
  return listen.call(this, address ?? "127.0.0.1", port, address ? family : 4, ...rest);
};
