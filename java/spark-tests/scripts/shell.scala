// Typed into spark-shell. A wildcard import must leave the name `spark` alone.
import io.cufaultinj._

locally {
  val oom = FaultInjector.setRule(FaultRule.on("@alloc").error("cudaErrorMemoryAllocation").times(1))
  val statuses = spark.sparkContext.parallelize(1 to 4, 4).map(_ => fixture.Cuda.allocate(1 << 20)).collect()
  oom.close()
  println(s"failed=${statuses.count(_ == 2)} injected=${oom.injected} matched=${oom.matched}")
}
