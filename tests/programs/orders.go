// Truth: spends about 0.2 s each in the frameless leaf, in step (inlined in walk), under 26 KB of frames of deep, and in C.
package main

/*
__attribute__((noinline)) static void in_c(void) { for (volatile long i = 0; i < 300000000; i++) {} }
static void enter_c(void) { in_c(); __asm__ volatile(""); }
#cgo CFLAGS: -O2 -fno-omit-frame-pointer
*/
import "C"

import "sync/atomic"

var sink int
var shared int64

//go:noinline
func leaf(count int) {
	for i := 0; i < count; i++ {
		sink += i
	}
}

//go:noinline
func middle() {
	leaf(300000000)
	sink++
}

func step() {
	for atomic.AddInt64(&shared, 1)%1000 != 0 { /* line: add */
	}
}

//go:noinline
func walk() {
	for i := 0; i < 40000; i++ {
		step()
	}
}

//go:noinline
func bottom() {
	for i := 0; i < 300000000; i++ {
		sink += i
	}
	leaf(1)
}

//go:noinline
func deep(depth int) byte {
	var pad [256]byte
	pad[sink&255] = 1
	if depth == 0 {
		bottom()
		return 0
	}
	return deep(depth-1) + pad[depth&255]
}

//go:noinline
func callC() {
	C.enter_c()
	sink++
}

func main() {
	middle()
	walk()
	deep(100)
	callC()
}
