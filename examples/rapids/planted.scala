// Tasks that use the accelerator's memory as its operators do, some of them with a planted bug.
// run.sh compiles this file by itself, so that a cluster's executors can load it.
package planted

import ai.rapids.cudf.{DeviceMemoryBuffer, HostMemoryBuffer}
import com.nvidia.spark.rapids.ShimReflectionUtils
import com.nvidia.spark.rapids.jni.RmmSpark
import java.lang.reflect.InvocationTargetException
import org.apache.spark.{SparkContext, TaskContext}

object Tasks {
  val Bytes = 4096L

  /** The accelerator's withRetryNoSplit, which is in a class loader of its own. */
  private def withRetryNoSplit(block: => Unit): Unit = {
    val retries = ShimReflectionUtils.loadClass("com.nvidia.spark.rapids.RmmRapidsRetryIterator")
    try retries.getMethod("withRetryNoSplit", classOf[() => Unit]).invoke(null, () => block)
    catch { case wrapper: InvocationTargetException => throw wrapper.getCause }
  }

  /** The accelerator makes the thread of every task known to RmmSpark. */
  private def inTask(task: => String): String =
    SparkContext.getOrCreate().parallelize(Seq(0), 1).map(_ => task).collect().head

  private def useDeviceMemory(): Unit = DeviceMemoryBuffer.allocate(Bytes).close()

  /** Under the accelerator this calls HostAlloc.alloc, which prefers its pool of pinned memory. */
  private def useHostMemory(): Unit = HostMemoryBuffer.allocate(Bytes, true).close()

  private def useMemory(onHost: Boolean): Unit = if (onHost) useHostMemory() else useDeviceMemory()

  /** The block counts its batch before it allocates, so a retry counts the batch twice. */
  def countsTooEarly(onHost: Boolean): String = inTask {
    var batches = 0
    withRetryNoSplit {
      batches += 1
      useMemory(onHost)
    }
    s"$batches batch(es)"
  }

  /** The same task without the bug. */
  def countsAfterwards(onHost: Boolean): String = inTask {
    var batches = 0
    withRetryNoSplit {
      useMemory(onHost)
      batches += 1
    }
    s"$batches batch(es)"
  }

  /** Nothing retries the second allocation. */
  def allocatesOutsideABlock(): String = inTask {
    withRetryNoSplit(useDeviceMemory())
    forgetsToRetry()
    "done"
  }

  private def forgetsToRetry(): Unit = DeviceMemoryBuffer.allocate(Bytes).close()

  /** Allocates twice. It gives what each attempt threw, and RmmSpark's counts of retries and splits. */
  def triesTwice(onHost: Boolean): String = inTask {
    val attempts = Seq.fill(2)(scala.util.Try(useMemory(onHost)).fold(_.getClass.getSimpleName, _ => "allocated"))
    val task = TaskContext.get.taskAttemptId
    (attempts :+ RmmSpark.getAndResetNumRetryThrow(task) :+ RmmSpark.getAndResetNumSplitRetryThrow(task)).mkString(" ")
  }
}
