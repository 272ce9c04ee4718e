// Truth: true sharing. Both goroutines increment the same `buckets` of one histogram. The twin gives each its own.
package main

import (
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

type histogram struct {
	buckets [64]uint64
}

func work(h *histogram, state uint64, deadline time.Time) (done uint64) {
	for ; time.Now().Before(deadline); done += 2000 {
		for i := 0; i < 2000; i++ {
			var latency uint64
			for hop := 0; hop < 6; hop++ {
				state = state*2862933555777941757 + 3037000493
				latency += state >> 54
			}
			atomic.AddUint64(&h.buckets[bits.Len64(latency)], 1)
		}
	}
	return done
}

func main() {
	seconds, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		panic(err)
	}
	second := 0
	if len(os.Args) > 2 && os.Args[2] == "pad" {
		second = 1
	}
	deadline := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	histograms := make([]histogram, 2)
	results := [2]chan uint64{make(chan uint64), make(chan uint64)}
	go func() { results[0] <- work(&histograms[0], 1, deadline) }()
	go func() { results[1] <- work(&histograms[second], 2, deadline) }()
	fmt.Println("ops", <-results[0], <-results[1])
}
