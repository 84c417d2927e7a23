package main

// static unsigned long mix(unsigned long value) { return value * 6364136223846793005ul + 1; }
import "C"

func init() {
	mix = func(value uint64) uint64 { return uint64(C.mix(C.ulong(value))) }
}
