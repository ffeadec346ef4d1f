package io.cufaultinj.plugin;

import io.cufaultinj.internal.Accelerator;
import io.cufaultinj.internal.Native;
import io.cufaultinj.internal.SparkSettings;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.TaskFailureListener;

/** Arms the rules as a task starts and reports the counts as it ends. Trouble goes to the driver, never to a job. */
final class ExecutorSide implements ExecutorPlugin {
  private static final long FOLLOW_MILLIS = 500;

  /** Spark also reports the end of a task that never started, so these are not simply counted. */
  private final Set<Thread> running = ConcurrentHashMap.newKeySet();
  private DriverLink driver;
  /** Null in local[n], where the driver's library is this one. */
  private RuleMirror mirror;
  private SweepVisitor sweep;
  /** Why the library cannot be used here, or null. */
  private String unusable;

  @Override
  public void init(PluginContext context, Map<String, String> extraConf) {
    SparkSettings settings = new SparkSettings(key -> context.conf().get(key, ""));
    driver = new DriverLink(context);
    InjectionPath.check(settings, driver);
    try {
      if (settings.isLocal()) {
        Native.request("threadId");
        return;
      }
      Native.request("setRole", "role", "executor", "executor", context.executorID(),
          "others", settings.otherPlugins(), "files", SparkFiles.getRootDirectory(),
          "gpus", assignedGpus(context, settings));
    } catch (RuntimeException e) {
      unusable = e.getMessage();
      driver.complain(Message.FAILURE_IF_RULES, unusable);
      return;
    }
    mirror = new RuleMirror(driver);
    sweep = new SweepVisitor(driver, mirror);
    arm(mirror::fetchRules);
    arm(() -> sweep.visit(false));
    Executors.newSingleThreadScheduledExecutor(work -> RuleMirror.daemon(work, "cufaultinj-rules"))
        .scheduleWithFixedDelay(this::followWhileTasksRun, 0, FOLLOW_MILLIS, TimeUnit.MILLISECONDS);
  }

  @Override
  public void onTaskStart() {
    if (unusable != null) {
      driver.complain(Message.FAILURE_IF_RULES, unusable);
      return;
    }
    if (mirror != null) {
      arm(mirror::fetchRules);
      arm(() -> sweep.visit(true));
      running.add(Thread.currentThread());
      // A plugin listed earlier may end the process from its onTaskFailed, before ours is called.
      TaskContext.get().addTaskFailureListener((TaskFailureListener) (failed, error) -> reportFailure());
    }
    arm(() -> Native.request("setTask", "running", true));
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
    if (mirror != null) {
      mirror.reportCounts();
    }
  }

  /** Spark tells the driver of a task's end only after this, which makes counts exact when an action returns. */
  private void endTask() {
    running.remove(Thread.currentThread());
    if (mirror != null) {
      mirror.reportCounts();
    }
    if (unusable == null) {
      arm(() -> Native.request("setTask", "running", false));
    }
  }

  private void reportFailure() {
    mirror.reportCounts();
    arm(() -> sweep.visit(false));
  }

  private void arm(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException e) {
      driver.complain(Message.FAILURE, e.getMessage() == null ? e.toString() : e.getMessage());
      if (mirror != null) {
        mirror.forgetRules();
      }
    }
  }

  /** Idle executors send nothing, and neither do those whose tasks are short. */
  private void followWhileTasksRun() {
    if (!running.isEmpty() && mirror.isStale()) {
      arm(mirror::fetchRules);
      mirror.reportCounts();
    }
  }

  private static List<Long> assignedGpus(PluginContext context, SparkSettings settings) {
    ResourceInformation gpus = context.resources().get(new Accelerator(settings).gpuResource());
    return Arrays.stream(gpus == null ? new String[0] : gpus.addresses())
        .filter(address -> address.matches("\\d{1,9}"))
        .map(Long::valueOf)
        .collect(Collectors.toList());
  }
}
