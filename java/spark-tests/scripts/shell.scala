// Typed into spark-shell. A wildcard import must leave the name `spark` alone.
import io.cufaultinj._

val oom = FaultInjector.setRule(FaultRule.on("@alloc").error("cudaErrorMemoryAllocation").times(1))
def allocate(row: Int) = fixture.Cuda.allocate(1 << 20)
// The shell sends the tasks every value that this line names, the handle too.
val (statuses, injected) = (spark.sparkContext.parallelize(1 to 4, 4).map(allocate).collect(), oom.injected)
oom.close()
println(s"failed=${statuses.count(_ == 2)} injected=$injected matched=${oom.matched}")
