// Runs inside OpenCode before its own code, and stops its server from closing idle connections.
//
// "opencode acp" passes each prompt and each permission on to a server in the same process. That
// server closes a connection after six idle seconds, even if a request has just been written to it.
// OpenCode then drops the request without a word, and the tool call waits for ever.

const { Server } = require("node:http");

const listen = Server.prototype.listen;
Server.prototype.listen = function (...given) {
  this.keepAliveTimeout = 0;
  return listen.apply(this, given);
};

// The commands that OpenCode runs have no use for this.
delete process.env.BUN_INSPECT_PRELOAD;
