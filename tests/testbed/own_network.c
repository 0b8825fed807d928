/* A SPANK plugin that puts every task on one node into a network namespace: NODE NAMESPACE_FILE. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

const char plugin_name[] = "own_network";
const char plugin_type[] = "spank";
const unsigned int plugin_version = SLURM_VERSION;

int slurm_spank_task_init_privileged(void *spank, int count, char **arguments) {
    char host[256];
    if (gethostname(host, sizeof host) || strcmp(host, arguments[0])) return 0;
    return setns(open(arguments[1], O_RDONLY | O_CLOEXEC), CLONE_NEWNET);
}
