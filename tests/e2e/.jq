# lib.bash gives these to every jq filter of the tests.

# jq's own `all` is true of nothing. Where nothing is a right answer, write `any(...) | not`.
def all(items; condition):
    [items | condition] | if . == [] then error("all() has nothing to check") else any(not) | not end;
def all(condition): all(.[]; condition);
def all: all(.);

def near($wanted; $by): (. - $wanted | fabs) <= $by;
