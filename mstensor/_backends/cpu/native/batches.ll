; A kernel, as `team.ll` defines one, that runs other kernels' jobs in turn and stops at the first that gives up.
;
; Its sizes are the address of the team's `run`, the number of jobs, the most arguments that any has, and a row for each
; job: its address, its number of arguments, and for each of those one of this kernel's arguments and an offset in it.

define i32 @main(ptr %bases, ptr %sizes, i64 %start, i64 %stop, ptr %scratch) nounwind {
begin:
  %run = load ptr, ptr %sizes
  %jobs.at = getelementptr i64, ptr %sizes, i64 1
  %jobs = load i64, ptr %jobs.at
  %most.at = getelementptr i64, ptr %sizes, i64 2
  %most = load i64, ptr %most.at
  %arguments = alloca ptr, i64 %most
  %rows = getelementptr i64, ptr %sizes, i64 3
  br label %next
next:
  %row = phi ptr [%rows, %begin], [%after, %more]
  %left = phi i64 [%jobs, %begin], [%fewer, %more]
  %job = load ptr, ptr %row
  %count.at = getelementptr i64, ptr %row, i64 1
  %count = load i64, ptr %count.at
  %pairs = getelementptr i64, ptr %row, i64 2
  br label %argument
argument:
  %at = phi i64 [0, %next], [%following, %argument]
  %pair = phi ptr [%pairs, %next], [%after, %argument]
  %number = load i64, ptr %pair
  %offset.at = getelementptr i64, ptr %pair, i64 1
  %offset = load i64, ptr %offset.at
  %base.at = getelementptr ptr, ptr %bases, i64 %number
  %base = load ptr, ptr %base.at
  %address = getelementptr i8, ptr %base, i64 %offset
  %place = getelementptr ptr, ptr %arguments, i64 %at
  store ptr %address, ptr %place
  %after = getelementptr i64, ptr %pair, i64 2
  %following = add i64 %at, 1
  %has.more = icmp slt i64 %following, %count
  br i1 %has.more, label %argument, label %compute
compute:
  %outcome = call i32 %run(ptr %job, ptr %arguments)
  %is.fine = icmp eq i32 %outcome, 0
  br i1 %is.fine, label %more, label %done
more:
  %fewer = sub i64 %left, 1
  %goes.on = icmp sgt i64 %fewer, 0
  br i1 %goes.on, label %next, label %done
done:
  ret i32 %outcome
}
