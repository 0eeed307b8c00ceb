# The tests' command agent. It logs the turn, then runs the test's snippet for it, or does the obvious thing.
turn="$ROOTRUN_NODE.$ROOTRUN_STEP"
echo "$turn" >> "$STAGE/turns"
count=$(grep -cxF -- "$turn" "$STAGE/turns")
cat > "$STAGE/$turn.prompt"
cp "$ROOTRUN_REQUEST" "$STAGE/$turn.request"

await() {
    tries=0
    until eval "$1"; do
        tries=$((tries + 1))
        [ $tries -lt 1200 ] || { echo "gave up waiting for: $1" >&2; exit 1; }
        sleep 0.05
    done
}
seen() { grep -qxF -- "$1" "$STAGE/turns"; }
users_git=$(cd "$STAGE"/../my*/.git && pwd)  # on a cluster, the worktree's own is another
landed() { git --git-dir "$users_git" cat-file -e "rootrun/graph:$1"; }

for snippet in "$STAGE/$turn.$count.sh" "$STAGE/$turn.sh"; do
    if [ -f "$snippet" ]; then . "$snippet"; exit; fi
done
case $ROOTRUN_STEP in
    implement) echo "$ROOTRUN_NODE" > "./$ROOTRUN_NODE.txt" ;;
    review | recheck) echo '{"findings": []}' ;;
    rule) exit 1 ;;
esac
