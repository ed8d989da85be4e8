<!-- Apache HBase, in one process. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.atlashook.testbed</groupId>
  <artifactId>hbase</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>2.0.2</version>
      <exclusions>
        <exclusion><groupId>org.glassfish</groupId><artifactId>javax.el</artifactId></exclusion>
        <exclusion><groupId>org.glassfish.web</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>jdk.tools</groupId><artifactId>jdk.tools</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
