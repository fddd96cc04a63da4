package app

import (
	"syscall"
	"time"
)

// timerSlack is how late the kernel may end a sleep, so that it can end several at once. A controller works in short
// bursts, and in each one Go's monitor thread wakes every 20 µs. That took a tenth of the CPU, which no Go profile
// shows: https://go.dev/issue/18236.
const timerSlack = time.Millisecond

// relaxTimers sets the slack of every thread, since the monitor starts before main does. Later threads inherit it.
func relaxTimers() {
	// A sandbox or a build with cgo rejects the call, which only costs CPU.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
