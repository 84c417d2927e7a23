/* Has the files of whoever runs the tests look like a stranger's, where they cannot be given away. */
#include <unistd.h>

uid_t geteuid(void) { return getuid() + 1; }
