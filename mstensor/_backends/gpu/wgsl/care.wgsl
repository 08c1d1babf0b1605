// Every function of the library has a twin whose name ends in `_hasty`. The twins have no branches for subnormal numbers:
// they only set `was_hasty` where one was due, so that their caller can do that rare work again.

fn needs_care(is_tiny: bool) -> bool {
    return FLUSHES & is_tiny;
}

fn needs_care_hasty(is_tiny: bool) -> bool {
    was_hasty |= FLUSHES & is_tiny;
    return false;
}
