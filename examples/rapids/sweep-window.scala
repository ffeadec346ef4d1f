// A sweep of one step of a running window. In 25.04 a task that fails there leaks its columns.
example {
  val rule = FaultRule.on("@alloc").caller("ai.rapids.cudf.ColumnView.getScalarElement")
  val report = sweep(FaultSweep.of(rule)) {
    spark.range(0, 2000, 1, 1).selectExpr("row_number() OVER (PARTITION BY id % 20 ORDER BY id) AS n")
      .selectExpr("sum(n)").collect()
  }
  def leaksAfter(function: String) =
    report.findings.asScala.exists(run => run.verdict == Verdict.LEAKED && run.toJson.contains(function))
  assert(leaksAfter("BatchedRunningWindowBinaryFixer.updateState"))
  assert(leaksAfter("getScalarRow"))
}
