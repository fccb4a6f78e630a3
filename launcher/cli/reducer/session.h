#ifndef LAUNCHER_CLI_REDUCER_SESSION_H
#define LAUNCHER_CLI_REDUCER_SESSION_H

/* Serves the world whose first rank has called on `fd`, until its ranks have left. Closes `fd`. */
void session_serve(int fd);

#endif
