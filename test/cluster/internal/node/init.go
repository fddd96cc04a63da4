package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
)

// runInit furnishes the namespaces, then runs the daemons that it is sent. It returns, always with
// an error, when one of them ends.
func runInit(state string) error {
	if os.Getpid() != 1 {
		return errors.New("init must be the first process of new namespaces")
	}
	syscall.CloseOnExec(daemonsFD)
	if err := isolate(state); err != nil {
		return err
	}
	if err := connect(); err != nil {
		return err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	if err := os.WriteFile(filepath.Join(state, layout.UpFile), nil, 0o644); err != nil {
		return fmt.Errorf("reporting that the namespaces are ready: %w", err)
	}

	requests := make(chan layout.Daemon)
	go readDaemons(os.NewFile(daemonsFD, "daemons"), requests)
	running := map[int]string{}
	for {
		select {
		case daemon := <-requests:
			pid, err := startDaemon(state, daemon)
			if err != nil {
				return fmt.Errorf("starting %s: %w", daemon.Name, err)
			}
			running[pid] = daemon.Name
		case <-exits:
			if err := reap(state, running); err != nil {
				return err
			}
		}
	}
}

func readDaemons(stream io.Reader, requests chan<- layout.Daemon) {
	decoder := json.NewDecoder(stream)
	for {
		var daemon layout.Daemon
		if decoder.Decode(&daemon) != nil {
			return
		}
		requests <- daemon
	}
}

func logPath(state, daemon string) string {
	return filepath.Join(state, layout.LogDir, daemon+".log")
}

func startDaemon(state string, daemon layout.Daemon) (pid int, err error) {
	log, err := os.Create(logPath(state, daemon.Name))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := exec.Command(daemon.Args[0], daemon.Args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = state, log, log
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap collects every child that has ended, including the orphans that fall to process 1.
func reap(state string, daemons map[int]string) error {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return nil
		}
		if name, ok := daemons[pid]; ok {
			log, _ := os.ReadFile(logPath(state, name))
			return fmt.Errorf("%s ended with status %d; its log ends:\n%s",
				name, status.ExitStatus(), log[max(0, len(log)-2000):])
		}
	}
}
