/**
 * The Spark plugin. The library on the driver keeps the application's rules, budgets and counts; this package only
 * carries its messages to and from the executors.
 */
package io.cufaultinj.plugin;
