// A sweep of a join and a sort, at the driver. Its bursts grow until the accelerator splits a batch.
//
// It finds a bug in 25.04. If a task fails while GpuCoalesceIterator is collecting batches, that
// forgets them without closing them. The burst has spilled them by then, so only a gauge sees it.
def spillableHandles(): Long = {
  def get(from: AnyRef, name: String) = from.getClass.getMethod(name).invoke(from)
  // The accelerator's classes are in a class loader of its own.
  val framework = com.nvidia.spark.rapids.ShimReflectionUtils.loadClass("com.nvidia.spark.rapids.spill.SpillFramework")
  val stores = framework.getMethod("stores").invoke(null)
  Seq("deviceStore", "hostStore", "diskStore").map(store => get(get(stores, store), "numHandles").toString.toLong).sum
}

example {
  def join() = {
    val first = spark.range(0, 2000, 1, 1).selectExpr("id AS shop", "id AS amount")
    val last = spark.range(0, 1, 1, 1).selectExpr("id + 1 AS shop", "id AS amount")
    val shops = spark.range(0, 100, 1, 2).selectExpr("id AS shop")
    first.union(last).coalesce(1).join(shops.hint("shuffle_hash"), "shop").sortWithinPartitions("amount").collect()
  }
  val report = sweep(atTheDriver.gauge("spillable handles", () => spillableHandles()))(join())
  val places = report.runs.asScala.filter(_.burst == 1)
  val findings = report.findings.asScala
  println(s"gpuSplitAndRetryCount: ${Heard.splits}")
  assert(Heard.splits > 0)
  assert(places.count(_.verdict == Verdict.UNREACHED) * 10 <= places.size)
  assert(report.doubts.isEmpty)
  assert(findings.nonEmpty && findings.forall(run => run.verdict == Verdict.LEAKED && run.burst == 32))
}
