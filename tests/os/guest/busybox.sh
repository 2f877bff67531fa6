set -e
mkdir -p tree/deep out
printf '%s\n' pear apple fig apple 10 9 >tree/fruit
sort tree/fruit | uniq -c | sort -rn >tree/deep/counts
ln -s ../fruit tree/deep/link
seq 1 200 >>tree/deep/counts
tar cf tree.tar tree
tar xf tree.tar -C out
tar tf tree.tar | sort
sha256sum out/tree/deep/counts - <out/tree/deep/link
head -n 3 out/tree/deep/counts | tr a-z A-Z
cat missing 2>&1 || echo "status $?"
echo "$(wc -l <tree/fruit) lines"
