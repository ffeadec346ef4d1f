package io.cufaultinj.plugin;

import io.cufaultinj.internal.Native;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.util.TaskFailureListener;

/** Arms the rules as a task starts and reports the counts as it ends. Trouble goes to the driver, never to a job. */
final class ExecutorSide implements ExecutorPlugin {
  private DriverLink driver;
  /** Null in local[n], where the driver's library is this one. */
  private RemoteLedger ledger;
  /** Why the library cannot be used here, or null. */
  private String unusable;

  @Override
  public void init(PluginContext context, Map<String, String> extraConf) {
    Settings settings = new Settings(key -> context.conf().get(key, ""));
    driver = new DriverLink(context);
    InjectionPath.check(settings, driver);
    try {
      if (settings.isLocal()) {
        Native.request("threadId");
        return;
      }
      Native.request("setRole", "role", "executor", "executor", context.executorID(),
          "first", settings.pluginIsFirst(), "files", SparkFiles.getRootDirectory());
    } catch (RuntimeException e) {
      unusable = e.getMessage();
      driver.complain(Message.FAILURE_IF_RULES, unusable);
      return;
    }
    ledger = new RemoteLedger(driver);
    arm(ledger::fetchRules);
  }

  @Override
  public void onTaskStart() {
    if (unusable != null) {
      driver.complain(Message.FAILURE_IF_RULES, unusable);
      return;
    }
    TaskContext task = TaskContext.get();
    if (ledger != null) {
      arm(ledger::fetchRules);
      // A plugin listed earlier may end the process from its onTaskFailed, before ours is called.
      task.addTaskFailureListener((TaskFailureListener) (failed, error) -> ledger.reportCounts());
    }
    arm(() -> Native.request("setTask", "task", describe(task)));
  }

  @Override
  public void onTaskSucceeded() {
    endTask();
  }

  @Override
  public void onTaskFailed(TaskFailedReason reason) {
    endTask();
  }

  /** Also runs during System.exit, and so saves the counts of the tasks that are cut short. */
  @Override
  public void shutdown() {
    if (ledger != null) {
      ledger.reportCounts();
    }
  }

  /** Spark tells the driver of a task's end only after this, which makes counts exact when an action returns. */
  private void endTask() {
    if (ledger != null) {
      ledger.reportCounts();
    }
    if (unusable == null) {
      arm(() -> Native.request("setTask", "task", null));
    }
  }

  private void arm(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException e) {
      driver.complain(Message.FAILURE, e.getMessage() == null ? e.toString() : e.getMessage());
      if (ledger != null) {
        ledger.forgetRules();
      }
    }
  }

  private static Map<String, Object> describe(TaskContext task) {
    Map<String, Object> fields = new HashMap<>();
    fields.put("stage", task.stageId());
    fields.put("partition", task.partitionId());
    fields.put("attempt", task.attemptNumber());
    fields.put("id", task.taskAttemptId());
    return fields;
  }
}
