; Runs kernels on the calling thread and on a team of helper threads, none of which needs Python's lock.
;
; A kernel is `int32 kernel(void **arguments, int64 *sizes, int64 start, int64 stop, void *scratch)`. It does the units
; of work from `start` to `stop`, and gives 0, or 1 to leave the whole task to NumPy.
;
; A job is a row of int64: the kernel, its count of units, how many of those a thread draws at a time, how many threads
; it is worth, each one's bytes of scratch, whether it is worth releasing Python's lock, and then the kernel's sizes.
;
; Each helper has a mailbox on a cache line of its own. It holds a state, or the address of a %Run that is on offer:
;   0 no thread yet    1 spinning    2 asleep on the lock in the mailbox's second word    3 at work
; A caller never waits for a helper that has not begun, so a busy or a missing one only costs time.

%Line = type { i64, [7 x i64] }
; The job, its arguments, its scratch, the helpers that have joined and those that have left, and whether any gave up.
; It fills a line, which is followed by one for each thread with the count of units drawn from its range.
%Run = type { ptr, ptr, ptr, i64, i64, i64 }

; Each thread has a range of the units to itself, and then draws from the others'.
define internal void @work(ptr %run, i64 %number) nounwind {
begin:
  %job = load ptr, ptr %run
  %arguments.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %arguments = load ptr, ptr %arguments.at
  %scratches.at = getelementptr %Run, ptr %run, i64 0, i32 2
  %scratches = load ptr, ptr %scratches.at
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 5
  %kernel = load ptr, ptr %job
  %count = call i64 @field(ptr %job, i64 1)
  %share = call i64 @field(ptr %job, i64 2)
  %threads = call i64 @field(ptr %job, i64 3)
  %bytes = call i64 @field(ptr %job, i64 4)
  %sizes = getelementptr i64, ptr %job, i64 6
  %offset = mul i64 %number, %bytes
  %scratch = getelementptr i8, ptr %scratches, i64 %offset
  %round = mul i64 %share, %threads
  %last = sub i64 %count, 1
  %whole = udiv i64 %last, %round
  %rounds = add i64 %whole, 1
  %span = mul i64 %rounds, %share
  br label %range
range:
  %visited = phi i64 [0, %begin], [%next, %leave]
  %turn = add i64 %number, %visited
  %owner = urem i64 %turn, %threads
  %line = add i64 %owner, 1
  %counter = getelementptr %Line, ptr %run, i64 %line
  %first = mul i64 %owner, %span
  %beyond = add i64 %first, %span
  %limit = call i64 @llvm.smin.i64(i64 %beyond, i64 %count)
  br label %draw
draw:
  %drawn = atomicrmw add ptr %counter, i64 %share monotonic
  %start = add i64 %first, %drawn
  %has.work = icmp slt i64 %start, %limit
  br i1 %has.work, label %compute, label %leave
compute:
  %end = add i64 %start, %share
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %limit)
  %outcome = call i32 %kernel(ptr %arguments, ptr %sizes, i64 %start, i64 %stop, ptr %scratch)
  %is.fine = icmp eq i32 %outcome, 0
  br i1 %is.fine, label %draw, label %fail
fail:
  store atomic i64 1, ptr %failed.at monotonic, align 8
  ret void
leave:
  %next = add i64 %visited, 1
  %has.more = icmp slt i64 %next, %threads
  br i1 %has.more, label %range, label %done
done:
  ret void
}

; A helper spins for some 0.1 ms after its work, which bridges the gap to a plan's next kernel.
define internal void @serve(ptr %mailbox) nounwind {
begin:
  %lock = call ptr @PyThread_allocate_lock()
  %held = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  %lock.at = getelementptr i64, ptr %mailbox, i64 1
  store ptr %lock, ptr %lock.at
  br label %look
look:
  %spins = phi i64 [0, %begin], [%more, %spin], [0, %claim], [0, %help], [0, %doze], [0, %sleep]
  %state = load atomic i64, ptr %mailbox monotonic, align 8
  %is.offer = icmp ugt i64 %state, 3
  br i1 %is.offer, label %claim, label %spin
spin:
  call void @pause()
  %more = add i64 %spins, 1
  %is.patient = icmp ult i64 %more, 6000
  br i1 %is.patient, label %look, label %doze
doze:
  %dozed = cmpxchg ptr %mailbox, i64 1, i64 2 acq_rel monotonic
  %is.asleep = extractvalue { i64, i1 } %dozed, 1
  br i1 %is.asleep, label %sleep, label %look
sleep:
  %woken = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %look
claim:
  %claimed = cmpxchg ptr %mailbox, i64 %state, i64 3 acq_rel monotonic
  %is.mine = extractvalue { i64, i1 } %claimed, 1
  br i1 %is.mine, label %help, label %look
help:
  %run = inttoptr i64 %state to ptr
  %joined.at = getelementptr %Run, ptr %run, i64 0, i32 3
  %before = atomicrmw add ptr %joined.at, i64 1 monotonic
  %number = add i64 %before, 1
  call void @work(ptr %run, i64 %number)
  store atomic i64 1, ptr %mailbox release, align 8
  %left.at = getelementptr %Run, ptr %run, i64 0, i32 4
  %left = atomicrmw add ptr %left.at, i64 1 release
  br label %look
}

; Gives 1 if the helper was free.
define internal i64 @offer(ptr %mailbox, i64 %run) nounwind {
  %state = load atomic i64, ptr %mailbox monotonic, align 8
  %is.free = icmp ult i64 %state, 3
  br i1 %is.free, label %try, label %refused
try:
  %tried = cmpxchg ptr %mailbox, i64 %state, i64 %run acq_rel monotonic
  %is.placed = extractvalue { i64, i1 } %tried, 1
  br i1 %is.placed, label %placed, label %refused
placed:
  switch i64 %state, label %done [ i64 0, label %hire  i64 2, label %wake ]
hire:
  %gil = call i32 @PyGILState_Ensure()
  %thread = call i64 @PyThread_start_new_thread(ptr @serve, ptr %mailbox)
  call void @PyGILState_Release(i32 %gil)
  br label %done
wake:
  %lock.at = getelementptr i64, ptr %mailbox, i64 1
  %lock = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %lock)
  br label %done
done:
  ret i64 1
refused:
  ret i64 0
}

; Waits until `count` helpers have left. One that has lost its core gets this thread's, which naps on a held lock.
define internal void @await(ptr %left.at, i64 %count) nounwind {
begin:
  br label %look
look:
  %spins = phi i64 [0, %begin], [%more, %spin], [%more, %nap]
  %left = load atomic i64, ptr %left.at acquire, align 8
  %is.over = icmp eq i64 %left, %count
  br i1 %is.over, label %done, label %spin
spin:
  call void @pause()
  %more = add i64 %spins, 1
  %is.patient = icmp ult i64 %more, 12000
  br i1 %is.patient, label %look, label %nap
nap:
  %lock = call ptr @PyThread_allocate_lock()
  %held = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  %timed.out = call i32 @PyThread_acquire_lock_timed(ptr %lock, i64 20, i32 0)
  call void @PyThread_release_lock(ptr %lock)
  call void @PyThread_free_lock(ptr %lock)
  br label %look
done:
  ret void
}

; The first line of `mailboxes` holds the number of helpers, whose mailboxes follow it.
define internal i32 @together(ptr %job, ptr %arguments, ptr %scratch, i64 %threads, i64 %allowed) nounwind {
begin:
  %lines = add i64 %threads, 1
  %run = alloca %Line, i64 %lines, align 64
  %bytes = mul i64 %lines, 64
  call void @llvm.memset.p0.i64(ptr %run, i8 0, i64 %bytes, i1 false)
  store ptr %job, ptr %run
  %arguments.at = getelementptr %Run, ptr %run, i64 0, i32 1
  store ptr %arguments, ptr %arguments.at
  %scratch.at = getelementptr %Run, ptr %run, i64 0, i32 2
  store ptr %scratch, ptr %scratch.at
  %address = ptrtoint ptr %run to i64
  %helpers = load i64, ptr @mailboxes
  %wanted = sub i64 %allowed, 1
  br label %invite
invite:
  %asked = phi i64 [0, %begin], [%number, %invite]
  %offers = phi i64 [0, %begin], [%offered, %invite]
  %number = add i64 %asked, 1
  %mailbox = getelementptr %Line, ptr @mailboxes, i64 %number
  %was.free = call i64 @offer(ptr %mailbox, i64 %address)
  %offered = add i64 %offers, %was.free
  %wants.more = icmp slt i64 %offered, %wanted
  %has.more = icmp slt i64 %number, %helpers
  %goes.on = and i1 %wants.more, %has.more
  br i1 %goes.on, label %invite, label %compute
compute:
  call void @work(ptr %run, i64 0)
  br label %withdraw
withdraw:
  %at = phi i64 [%number, %compute], [%previous, %withdraw]
  %out = phi i64 [%offered, %compute], [%taken, %withdraw]
  %place = getelementptr %Line, ptr @mailboxes, i64 %at
  %tried = cmpxchg ptr %place, i64 %address, i64 1 acq_rel monotonic
  %is.back = extractvalue { i64, i1 } %tried, 1
  %back = zext i1 %is.back to i64
  %taken = sub i64 %out, %back
  %previous = sub i64 %at, 1
  %has.previous = icmp sgt i64 %previous, 0
  br i1 %has.previous, label %withdraw, label %finish
finish:
  %left.at = getelementptr %Run, ptr %run, i64 0, i32 4
  call void @await(ptr %left.at, i64 %taken)
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 5
  %failed = load atomic i64, ptr %failed.at monotonic, align 8
  %outcome = trunc i64 %failed to i32
  ret i32 %outcome
}

; Runs a whole job, and gives what its kernel gives. It is 1 too if there is no room for the scratch.
define i32 @run(ptr %job, ptr %arguments) nounwind {
begin:
  %threads = call i64 @field(ptr %job, i64 3)
  %each = call i64 @field(ptr %job, i64 4)
  %needs.none = icmp eq i64 %each, 0
  br i1 %needs.none, label %choose, label %allocate
allocate:
  %all = mul i64 %each, %threads
  %bytes = add i64 %all, 64
  %found = call ptr @PyMem_RawMalloc(i64 %bytes)
  %has.none = icmp eq ptr %found, null
  br i1 %has.none, label %refuse, label %choose
refuse:
  ret i32 1
choose:
  %memory = phi ptr [null, %begin], [%found, %allocate]
  %inside = getelementptr i8, ptr %memory, i64 63
  %scratch = call ptr @llvm.ptrmask.p0.i64(ptr %inside, i64 -64)
  %setting = call ptr @PyThread_tss_get(ptr @limit)
  %limit = ptrtoint ptr %setting to i64
  %is.unlimited = icmp eq i64 %limit, 0
  %fewer = call i64 @llvm.smin.i64(i64 %threads, i64 %limit)
  %allowed = select i1 %is.unlimited, i64 %threads, i64 %fewer
  %is.alone = icmp eq i64 %allowed, 1
  br i1 %is.alone, label %alone, label %shared
alone:
  %kernel = load ptr, ptr %job
  %count = call i64 @field(ptr %job, i64 1)
  %sizes = getelementptr i64, ptr %job, i64 6
  %own = call i32 %kernel(ptr %arguments, ptr %sizes, i64 0, i64 %count, ptr %scratch)
  br label %finish
shared:
  %joint = call i32 @together(ptr %job, ptr %arguments, ptr %scratch, i64 %threads, i64 %allowed)
  br label %finish
finish:
  %outcome = phi i32 [%own, %alone], [%joint, %shared]
  br i1 %needs.none, label %done, label %release
release:
  call void @PyMem_RawFree(ptr %memory)
  br label %done
done:
  ret i32 %outcome
}

; `run` as a built-in function of Python. Its `self` is a tuple that starts with the job, and all are NumPy arrays.
define ptr @launch(ptr %self, ptr %arrays, i64 %count) nounwind {
begin:
  %arguments = alloca ptr, i64 %count
  %row = call ptr @PyTuple_GetItem(ptr %self, i64 0)
  %job = call ptr @elements(ptr %row)
  br label %unpack
unpack:
  %at = phi i64 [0, %begin], [%next, %unpack]
  %array.at = getelementptr ptr, ptr %arrays, i64 %at
  %array = load ptr, ptr %array.at
  %address = call ptr @elements(ptr %array)
  %argument.at = getelementptr ptr, ptr %arguments, i64 %at
  store ptr %address, ptr %argument.at
  %next = add i64 %at, 1
  %has.more = icmp slt i64 %next, %count
  br i1 %has.more, label %unpack, label %choose
choose:
  %releases = call i64 @field(ptr %job, i64 5)
  %is.short = icmp eq i64 %releases, 0
  br i1 %is.short, label %short, label %long
short:
  %held = call i32 @run(ptr %job, ptr %arguments)
  br label %done
long:
  %state = call ptr @PyEval_SaveThread()
  %released = call i32 @run(ptr %job, ptr %arguments)
  call void @PyEval_RestoreThread(ptr %state)
  br label %done
done:
  %outcome = phi i32 [%held, %short], [%released, %long]
  %wide = zext i32 %outcome to i64
  %result = call ptr @PyBool_FromLong(i64 %wide)
  ret ptr %result
}

define internal i64 @field(ptr %job, i64 %number) nounwind alwaysinline {
  %at = getelementptr i64, ptr %job, i64 %number
  %value = load i64, ptr %at
  ret i64 %value
}

; NumPy's binary interface puts the address of the elements right after the object's head.
define internal ptr @elements(ptr %array) nounwind alwaysinline {
  %at = getelementptr i8, ptr %array, i64 $head
  %address = load ptr, ptr %at
  ret ptr %address
}

define internal void @pause() nounwind alwaysinline {
  $pause
  ret void
}

@mailboxes = external global %Line
@limit = external global i8  ; The key of each thread's limit on threads.
declare i64 @llvm.smin.i64(i64, i64)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare ptr @PyBool_FromLong(i64)
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyEval_SaveThread()
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare void @PyMem_RawFree(ptr)
declare ptr @PyMem_RawMalloc(i64)
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare ptr @PyThread_allocate_lock()
declare void @PyThread_free_lock(ptr)
declare void @PyThread_release_lock(ptr)
declare i64 @PyThread_start_new_thread(ptr, ptr)
declare ptr @PyThread_tss_get(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
