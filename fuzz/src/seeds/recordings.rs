//! [Listings](crate::listing) with every kind of record.

/// Two streams, a graph, signals, and a second thread that waits for a lock.
const GPU: &str = "
file 100 1 5 0 7 0 1000 1700000000000000000 2:a
head 48 9000
chunk 0 0 100:apit
1 1000 1 0
3:main
6 50 0 0 0:cpu
6 51 1 0 1:gfx90a
7 7 16 8 4:_Z4gemmPfi.kd
7 8 16 8 4:__amd_rocclr_fillBufferAligned.kd
24 8 4096
2 1:MARKER_CORE_API:roctxRangePushA
2 2:MARKER_CORE_API:roctxRangePop
2 3:HIP_RUNTIME_API:hipLaunchKernel
2 4:HIP_RUNTIME_API:hipGraphLaunch
2 5:HIP_RUNTIME_API:hipMemcpy
2 6:HIP_RUNTIME_API:hipDeviceSynchronize
2 7:MARKER_CORE_API:roctxRangeStartA
> 1 10
4:step
< 10
> 3 80
8 1 2 100 7 51 1 1110
< 50
> 4 50
8 2 3 100 7 51 2 1210
< 50
> 5 50
< 1800
> 6 100
< 900
> 2 100
< 10
> 7 10
4:load
5 90
< 10
9 1 2 100 7 51 1 1200 500 1024 1 1 64 1 1 512 32
9 2 3 100 7 51 2 1750 400 1024 1 1 64 1 1 0 0
9 3 3 100 8 51 2 2200 100 1 1 1 1 1 1 0 0
10 4 100 2 50 51 4096 2400 600
23 1 4300 9 0:stated
23 2 4400 9 0
chunk 1 0 100:crit
22 1 0 0 1000 0 16 0 1
22 2 0 2 1100 50 16 0 0
22 4 0 0 1160 5 16 0 9
22 5 0 0 1170 5 32 0 9
22 9 0 0 1180 0 4
22 10 0 0 1180 0 4 0 1:_Z4gemmPfi.kd
22 10 0 0 1180 0 4 1 2
22 11 0 0 1180 0 4 0 1
22 3 0 3 1200 50 32 0 4
22 15 0 0 1260 0 77
22 13 0 0 1260 0 77 1
22 12 0 0 1270 0 78 77 0 0 0 0 2 2 0
22 14 0 4 1300 0 79 78
22 2 0 4 1300 1800 0 0 1
22 6 1 5 3150 10 32 0
22 7 0 5 3170 10 9
22 8 0 5 3200 900 1
22 16 0 0 4500 0 5 6
22 17 0 0 4600 900 64 2
22 17 0 0 5600 900 6 7
22 18 0 0 8000 0
chunk 2 0 101:crit
22 17 0 0 4550 0 5 6
22 16 0 0 5400 0 64 2
22 17 0 0 5450 50 65 5
22 16 0 0 6400 0 6 7
";

/// A killed image, with a timeline, throttled and folded paths, and a kernel under a call.
const TREES: &str = "
file 100 1 5 0 7 0 500 1700000000000000000 2:a
head 32 1
chunk 0 0 100:func
11 0 0
3:main
16 1 10000 10000 1 0
17 2:^skipped
17 3:label
12 1 4096 5 2:idmissing/app
13 1 1 1 4096
13 2 3 0 0:step
13 3 4 0 0:HIP_RUNTIME_API:hipLaunchKernel
13 4 2 0 0:skipped
14 16 1 0 0 1 0 = 0 1 9223372036854776808 0 0 0 0 0 0 0 0 0 0 0 0 0
14 16 2 1 0 2 0 = 0 1 6000 1 4000 18446744073709547615 4000 16000000 0 1 400 0 0 0 0 0
14 16 3 2 0 3 0 = 100 10 2600 10 200 18446744073709551595 20 4000 0 0 0 100 2000 1 1 0
14 16 4 2 0 4 0 = 0 1 3000 1 300 18446744073709551315 300 90000 0 0 0 0 0 0 0 0
14 16 5 4 0 1 1 = 2 1 2900 1 100 18446744073709551515 100 10000 0 1 0 0 0 0 0 1
14 16 6 0 0 1 3 = 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
14 16 7 6 0 1 2 = 0 1 2950 1 50 18446744073709551565 50 2500 0 0 0 0 0 0 0 0
15 6 2 = 1 3000 18446744073709548615 3000 9000000 0:cpu_time
chunk 1 0 100:func
1 1000 1 0 0 1
11 0 1
2 1:HIP_RUNTIME_API:hipLaunchKernel
( 1 0
( 2 1000
> 1 100
8 1 1 100 7 51 1 2200
< 500
( 4 100
] 200
) 3100
[ 4 0
) 100
chunk 2 0 101:func
11 2 0
6 51 1 0 1:gfx90a
7 7 16 8 4:_ZN2ns4gemmIfLi2EEEvPT_RKSt6vectorIS1_SaIS1_EE.kd
13 1 5 0 7
13 2 6 0 2
14 9 1 3 0 1 0 = 0 1 8300 1 6000 18446744073709545615 6000 36000000 0
14 9 2 3 0 2 0 = 0 1 2450 1 50 18446744073709551565 50 2500 0
15 6 2 = 1 4096 18446744073709547519 4096 16777216 0:bytes
9 1 1 100 7 51 1 2300 6000 64 1 1 64 1 1 0 0
";

/// A flight recorder with two windows, whose samples are in every state, partly inside a range.
const SAMPLES: &str = "
file 100 1 5 0 7 0 1000 1700000000000000000 3:a
head 8 2
head 48 9000
head 3504 4
head 3512 5000
head 3520 1000
head 3584 1000
head 3592 3000
head 3600 4000
head 3608 7000
head 3968 1048576
head 3984 4096
head 3992 1100
chunk 0 0 4294967295:smpl
18 100 1000 128 0 0 0:cpu_time,page_faults
12 1 4096 5 2:idmissing/app
12 2 4096 5 0:missing/libroctap_preload.so
chunk 1 3 0:smpl
31 1100 0 0
19 1 100 0:main
20 1200 0 0 1 100 100 0 3 90 2 + 0 1 16 0 1 32
20 100 1 0 0 0 0 2 + 0 0 4096
20 300 2 0 3 300 300 1 + 2
20 3000 3 1 3 0 3000 1 1 5 + 0 2 64
21 1 0 2000 1048576
21 4 1 2100 50
19 2 101 1:worker
20 5000 0 2 1 100 100 0 + 0 1 48
chunk 2 0 4294967295:apit
2 1:MARKER_CORE_API:roctxRangePushA
2 2:MARKER_CORE_API:roctxRangePop
chunk 3 1 100:apit
31 1100 0 1:main
1 1150 1 0
> 1 10
4:step
< 10
> 2 2000
< 10
";

/// One of two ranks on two hosts, with messages and collectives of MPI and RCCL.
fn rank(rank: u32) -> String {
    let (number, peer, start) = (rank + 1, 2 - rank, 1000 + 500 * rank);
    let step = 1 + rank;
    format!(
        "
file 10{rank} 1 5 0 7 {number} 900 1700000000000000{rank}00 2 0 2:node{rank}
head 48 9000
chunk 4294967295 0 0:proc
27 8000 1700000000000007{rank}00
28 900 3:0-3ROCR_VISIBLE_DEVICES=2
chunk 0 0 10{rank}:apit
25 1 1 11 {rank} 2 0 + 2 0 1
25 2 2 12 {rank} 2 0
6 51 1 0 1:gfx90a
7 7 16 8 4:ncclDevKernel
2 1:MPI_API:MPI_Allreduce
2 2:MPI_API:MPI_Isend
2 3:MPI_API:MPI_Wait
2 4:RCCL_API:ncclAllReduce
2 5:MPI_API:MPI_Test
1 {start} 1 0
> 1 0
< 600
26 3 1 {start} 600 0 1 1 1 0 800 800
1 2500 2 0
> 2 0
< 50
26 {step} 2 2500 50 9 1 {peer} 4 640
> 5 50
< 10
> 3 90
< 500
26 4 4 2700 500 9 {rank} {peer} 4 640
> 4 800
8 1 5 10{rank} 7 51 1 4050
< 100
26 5 5 4050 0 1
26 3 5 4000 100 0 2 0 1 0 4096 4096
26 {step} 5 4000 100 0 2 {peer} 1 64
9 1 5 10{rank} 7 51 1 4{rank}90 900 64 1 1 64 1 1 0 0
> 1 2000
< 300
26 3 6 6100 300 0 1 2 2 1 8 8
"
    )
}

/// GPU work with its links, call trees, samples, and a job.
pub fn listings() -> Vec<Vec<u8>> {
    vec![GPU.into(), TREES.into(), SAMPLES.into(), (rank(0) + &rank(1)).into()]
}
