// What the examples share. run.sh loads it before each of them.
import io.cufaultinj._
import io.cufaultinj.testing._
import scala.collection.JavaConverters._

object Heard extends org.apache.spark.scheduler.SparkListener {
  import org.apache.spark.scheduler._
  @volatile var losses = List.empty[String]
  @volatile var retries = 0L
  @volatile var splits = 0L

  override def onExecutorRemoved(removed: SparkListenerExecutorRemoved): Unit = losses ::= removed.reason

  override def onTaskEnd(end: SparkListenerTaskEnd): Unit = {
    def count(name: String) =
      end.taskInfo.accumulables.filter(_.name.contains(name)).flatMap(_.update).map(_.toString.toLong).sum
    retries += count("gpuRetryCount")
    splits += count("gpuSplitAndRetryCount")
  }

  /** Listeners hear of things late, unlike the injector's counts. */
  def eventually(what: String)(condition: => Boolean): Unit =
    assert((1 to 300).exists { _ => condition || { Thread.sleep(100); false } }, s"never heard of $what")

  def assertOneExecutorExitedWith20(): Unit = {
    eventually("a lost executor")(losses.nonEmpty)
    println(s"lost: $losses")
    assert(losses.size == 1 && losses.head.contains("exited with code 20"))
  }
}

def query(onGpu: Boolean): Seq[org.apache.spark.sql.Row] = {
  spark.conf.set("spark.rapids.sql.enabled", onGpu)
  spark.range(0, 8000000, 1, 4).groupBy($"id" % 100).agg(sum("id"), max("id")).collect().sortBy(_.getLong(0)).toSeq
}

/** Sweeps a query, and gives the report whatever its outcome. */
def sweep(how: FaultSweep, name: String = "query")(rows: => Seq[Any]): SweepReport = {
  val body: java.util.concurrent.Callable[Seq[String]] = () => rows.map(_.toString).sorted.toList
  val report = try how.name(name).run(body) catch { case failed: SweepFailed => failed.report }
  println(report)
  report
}

/** A sweep of the driver's allocations, whose bursts have to get past the accelerator's spilling. */
def atTheDriver = FaultSweep.of(FaultRule.on("@alloc", "@hostAlloc"))

def parse(json: String) = new com.fasterxml.jackson.databind.ObjectMapper().readTree(json)

/** The injected code and the verdict of each run. */
def verdicts(runs: java.util.List[SweepReport.Run]): List[(String, Verdict)] =
  runs.asScala.map(run => parse(run.toJson).path("code").asText -> run.verdict).toList

/** A report's notes on the lines at which a plain retry failed the job. */
def outsideRetryBlocks(report: SweepReport): List[String] =
  parse(report.toJson).path("notes").asScala.map(_.asText).filter(_.startsWith("Outside any retry block: ")).toList

def assertEqual(actual: Any, expected: Any): Unit = assert(actual == expected, s"$actual is not $expected")

val failedSteps = scala.collection.mutable.Buffer[String]()

/** Runs one step of an example. A failure is printed, and does not hide the steps that follow. */
def step(name: String)(body: => Unit): Unit = {
  println(s"## $name")
  scala.util.Try(body).failed.foreach { failure =>
    failure.printStackTrace(System.out)
    failedSteps += name
  }
  FaultInjector.clearRules()
}

/** Ends the shell with status 0 only if the body's assertions hold. */
def example(body: => Unit): Unit = {
  sc.addSparkListener(Heard)
  val outcome = scala.util.Try { body; assert(failedSteps.isEmpty, failedSteps.mkString("; ")) }
  FaultInjector.events().asScala.takeRight(10).foreach(event => println(event.toJson))
  outcome.failed.foreach(_.printStackTrace())
  println(if (outcome.isSuccess) "PASSED" else "FAILED")
  FaultInjector.clearRules()
  spark.stop()
  System.exit(if (outcome.isSuccess) 0 else 1)
}
