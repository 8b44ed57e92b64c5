package e2e_test

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type osProcess struct{ pid, parent, command string }

// osProcesses lists the machine's processes, except zombies.
func osProcesses(t *testing.T) (all []osProcess) {
	t.Helper()
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "comm=").Output()
	if err != nil {
		t.Fatalf("ps: %v", err)
	}
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 3 && f[2][0] != 'Z' {
			all = append(all, osProcess{f[0], f[1], f[3]})
		}
	}
	return all
}

// descendants lists what a process has started, which must include a Postgres.
func descendants(t *testing.T, p *process) []osProcess {
	t.Helper()
	all, family := osProcesses(t), []osProcess{{pid: strconv.Itoa(p.cmd.Process.Pid)}}
	for i := 0; i < len(family); i++ {
		for _, other := range all {
			if other.parent == family[i].pid {
				family = append(family, other)
			}
		}
	}
	if !slices.ContainsFunc(family, func(k osProcess) bool { return strings.Contains(k.command, "postgres") }) {
		t.Fatalf("no Postgres is among the children: %v", family[1:])
	}
	return family[1:]
}

// running returns those of the processes that have not ended.
func running(t *testing.T, among []osProcess) []osProcess {
	t.Helper()
	return slices.DeleteFunc(osProcesses(t), func(now osProcess) bool {
		return !slices.ContainsFunc(among, func(then osProcess) bool { return then.pid == now.pid && then.command == now.command })
	})
}
