# shellcheck shell=dash
# A host without guests. A container's CPU is taken by three threads of another. Meanwhile a service
# has two threads that only delay each other, and after that it runs into its own quota.
# Suite: 13
api=/system.slice/docker-$(echo api | sha256sum | cut -c-64).scope
batch=/system.slice/docker-$(echo batch | sha256sum | cut -c-64).scope
indexer=/system.slice/indexer.service
for each in "$api" "$batch" $indexer; do cgroup "$each"; done
echo 400 >"/sys/fs/cgroup$batch/cpu.weight"
stream "${tracer:-ebpf}" --no-interrupts
within "$api" taskset -c 1 load api spin 17 &
for each in 1 2; do within $indexer taskset -c 2 load indexer spin 17 & done
sleep 2
note batch-start
for each in 1 2; do within "$batch" taskset -c 1 load ffmpeg spin 4 & done
within "$batch" taskset -c 1 load ffmpeg spin 4
note batch-end
sleep 2
echo 40000 100000 >/sys/fs/cgroup$indexer/cpu.max
during quota sleep 4
echo max 100000 >/sys/fs/cgroup$indexer/cpu.max
sleep 4
finish
answer cgroups "{\"api\": \"$api\", \"batch\": \"$batch\", \"indexer\": \"$indexer\"}"
answer kernel_throttled_ns "$(throttled_ns $indexer)"
