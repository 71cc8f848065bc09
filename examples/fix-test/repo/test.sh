. ./slug.sh

got=$(slug "Hello Wide World")
if [ "$got" != hello-wide-world ]; then
  echo "FAIL: expected hello-wide-world, got $got"
  exit 1
fi
echo PASS
