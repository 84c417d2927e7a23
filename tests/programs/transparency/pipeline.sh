#!/usr/bin/env bash
# Pipes, redirections, jobs and traps. `yes` ends by SIGPIPE.
seq 50000 | sort -rn | sed s/1/one/ | cksum
yes | head -n 2
echo "statuses ${PIPESTATUS[*]}"
(
    trap '' PIPE
    yes | head -n 1
    echo "ignored ${PIPESTATUS[*]}"
)
exec 3>three 9>nine
echo into three >&3
echo into nine >&9
cat three nine
diff <(echo a) <(echo a) && echo "$(echo substituted | tr s S) twice"
(exit 5) &
wait $!
echo "job $?"
trap 'echo trapped' USR1
kill -USR1 $$
# The last seven digits leave out glibc's own signals.
sed -nE 's/^(SigBlk|SigIgn).*(.{7})$/\1 \2/p' /proc/self/status
exit 4
