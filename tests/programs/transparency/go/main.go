// Busy goroutines, which Go preempts with a signal, and the program's own signals, faults and children.
package main

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
)

// With cgo, this also goes through C.
var mix = func(value uint64) uint64 { return value*6364136223846793005 + 1 }

var garbage []byte

func say(label string, value uint64) {
	os.Stdout.WriteString(label + " " + strconv.FormatUint(value, 10) + "\n")
}

func work(value uint64, results chan<- uint64) {
	// The thread ends with the goroutine.
	runtime.LockOSThread()
	for round := 0; round < 1000; round++ {
		value = mix(value)
		for step := 0; step < 10000; step++ {
			value ^= value<<13 + value>>7
		}
	}
	results <- value
}

func fault() {
	defer func() { os.Stdout.WriteString(recover().(error).Error() + "\n") }()
	var nothing *uint64
	say("unreachable", *nothing)
}

func main() {
	if len(os.Args) > 1 {
		os.Stdout.WriteString(os.Args[1] + "\n")
		os.Exit(6)
	}
	results, signals := make(chan uint64), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	for seed := uint64(0); seed < 4; seed++ {
		go work(seed, results)
	}
	for round := 0; round < 3; round++ {
		garbage = make([]byte, 1<<20)
		runtime.GC()
		syscall.Kill(os.Getpid(), syscall.SIGUSR1)
		say("signal", uint64((<-signals).(syscall.Signal)))
		fault()
	}
	// Both glibc and Go pass this on to every thread with the signal that the sampler uses.
	if failure := syscall.Setgid(os.Getgid()); failure != nil {
		panic(failure)
	}
	child := exec.Command("sh", "-c", "echo child; exit 2")
	child.Stdout = os.Stdout
	child.Run()
	say("status", uint64(child.ProcessState.ExitCode()))
	say("sum", <-results+<-results+<-results+<-results)
	panic(syscall.Exec(os.Args[0], []string{os.Args[0], "replaced"}, os.Environ()))
}
