// Truth: false sharing. Each goroutine updates `distance` and the coordinates of its own element of a slice.
package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"time"
)

type walker struct {
	x, y, distance float64
	seed           uint64
}

//go:noinline
func (w *walker) step() {
	w.seed = w.seed*2862933555777941757 + 3037000493
	dx, dy := float64(int8(w.seed>>56))+0.5, float64(int8(w.seed>>48))+0.5
	w.x += dx
	w.y += dy
	w.distance += math.Sqrt(dx*dx + dy*dy)
}

func work(w *walker, seed uint64, deadline time.Time) (done uint64) {
	w.seed = seed
	for ; time.Now().Before(deadline); done += 2000 {
		for i := 0; i < 2000; i++ {
			w.step()
		}
	}
	return done
}

func main() {
	seconds, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		panic(err)
	}
	second := 1
	if len(os.Args) > 2 && os.Args[2] == "pad" {
		second = 8
	}
	deadline := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	walkers := make([]walker, 16)
	results := [2]chan uint64{make(chan uint64), make(chan uint64)}
	go func() { results[0] <- work(&walkers[0], 1, deadline) }()
	go func() { results[1] <- work(&walkers[second], 2, deadline) }()
	fmt.Println("ops", <-results[0], <-results[1])
}
