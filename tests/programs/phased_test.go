// Two benchmarks that prepare before their loops. With SLOW=1, an operation of the first also calls culprit.
package phased

import (
	"os"
	"testing"
	"time"
)

//go:noinline
func prepare(n int) {
	for i := 0; i < n; i++ {
	}
}

//go:noinline
func steady(n int) {
	for i := 0; i < n; i++ {
	}
}

//go:noinline
func culprit(n int) {
	for i := 0; i < n; i++ {
	}
}

func stir(b *testing.B, isSlow bool) {
	time.Sleep(100 * time.Millisecond) // the row before may be seen late
	prepare(50000000)
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		steady(100000)
		if isSlow {
			culprit(300000)
		}
	}
}

func Benchmark_first(b *testing.B)  { stir(b, os.Getenv("SLOW") == "1") }
func Benchmark_second(b *testing.B) { stir(b, false) }
