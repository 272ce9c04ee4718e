// Truth: reader blocks its thread for 0.2 s in a system call. Then two goroutines write to one line, each its own word.
package main

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var counters struct {
	first, second int64
	_             [112]byte
}

//go:noinline
func reader(fd int) {
	for i := 0; i < 20; i++ {
		syscall.Read(fd, make([]byte, 1)) /* line: read */
	}
}

//go:noinline
func bump(counter *int64, group *sync.WaitGroup) {
	for i := 0; i < 30000000; i++ {
		atomic.AddInt64(counter, 1) /* line: add */
	}
	group.Done()
}

func main() {
	var pipe [2]int
	syscall.Pipe(pipe[:])
	go func() {
		for i := 0; i < 20; i++ {
			time.Sleep(10 * time.Millisecond)
			syscall.Write(pipe[1], []byte{1})
		}
	}()
	reader(pipe[0])
	var group sync.WaitGroup
	group.Add(2)
	go bump(&counters.first, &group)
	go bump(&counters.second, &group)
	group.Wait()
}
